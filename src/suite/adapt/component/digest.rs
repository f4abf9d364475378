//! Code that makes one number of a value in memory, so that every call's result can be checked.

use wit_parser::{Int, Type, TypeDefKind};

use super::exports::Exports;

/// The functions of a core module that each mix a value of one type into `$digest`, given its
/// address. They need those of `caller.wat`.
pub struct Digests<'a> {
    exports: &'a Exports,
    pub functions: Vec<String>,
}

fn at(offset: usize) -> String {
    format!("(i32.add (local.get $at) (i32.const {offset}))")
}

fn load(bytes: usize) -> String {
    let instruction = match bytes {
        1 => "load8_u",
        2 => "load16_u",
        4 => "load32_u",
        _ => "load",
    };
    format!("(i64.{instruction} (local.get $at))")
}

impl<'a> Digests<'a> {
    pub fn new(exports: &'a Exports) -> Self {
        Self {
            exports,
            functions: Vec::new(),
        }
    }

    fn size(&self, ty: &Type) -> usize {
        self.exports.sizes.size(ty).size_wasm32()
    }

    fn of_fields(&mut self, types: Vec<&Type>) -> String {
        let fields = self.exports.sizes.field_offsets(types).into_iter();
        let mix = |(offset, ty): (wit_parser::ArchitectureSize, _)| {
            format!("(call {} {})", self.of(ty), at(offset.size_wasm32()))
        };
        fields.map(mix).collect()
    }

    fn of_cases(&mut self, tag: Int, cases: Vec<Option<&Type>>) -> String {
        let payload = self.exports.sizes.payload_offset(tag, cases.clone());
        let tag = load(match tag {
            Int::U8 => 1,
            Int::U16 => 2,
            Int::U32 | Int::U64 => 4,
        });
        let mut code = format!("(call $mix {tag})");
        for (case, ty) in cases.into_iter().enumerate() {
            let Some(ty) = ty else { continue };
            let mix = format!("(call {} {})", self.of(ty), at(payload.size_wasm32()));
            code += &format!("(if (i64.eq {tag} (i64.const {case})) (then {mix}))");
        }
        code
    }

    fn of_list(&mut self, item: &Type) -> String {
        let (mix, size) = (self.of(item), self.size(item));
        format!(
            "(local $left i32)
             (local.set $left (i32.load offset=4 (local.get $at)))
             (local.set $at (i32.load (local.get $at)))
             (call $mix (i64.extend_i32_u (local.get $left)))
             (loop $item
               (if (i32.eqz (local.get $left)) (then (return)))
               (call {mix} (local.get $at))
               (local.set $at {next})
               (local.set $left (i32.sub (local.get $left) (i32.const 1)))
               (br $item))",
            next = at(size)
        )
    }

    /// Whether a list of it is nothing but bytes that all count, which are mixed eight at a time.
    fn is_integer(&self, ty: &Type) -> bool {
        use Type::{S8, S16, S32, S64, U8, U16, U32, U64};
        matches!(
            self.exports.unaliased(ty),
            U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64
        )
    }

    /// Defines the function for a type, and gives its name. Padding is left out, as it may differ.
    pub fn of(&mut self, ty: &Type) -> String {
        let of_bytes = |size| format!("(call $mix_bytes (local.get $at) (i32.const {size}))");
        let body = match (self.exports.unaliased(ty), self.exports.kind(ty)) {
            (Type::F32, _) => {
                "(call $mix_float (f64.promote_f32 (f32.load (local.get $at))))".to_owned()
            }
            (Type::F64, _) => "(call $mix_float (f64.load (local.get $at)))".to_owned(),
            (Type::String, _) => of_bytes(1),
            (_, Some(TypeDefKind::List(item))) if self.is_integer(item) => {
                of_bytes(self.size(item))
            }
            (_, Some(TypeDefKind::List(item))) => self.of_list(item),
            (_, Some(TypeDefKind::Tuple(tuple))) => self.of_fields(tuple.types.iter().collect()),
            (_, Some(TypeDefKind::Record(record))) => {
                self.of_fields(record.fields.iter().map(|field| &field.ty).collect())
            }
            (_, Some(TypeDefKind::Option(item))) => self.of_cases(Int::U8, vec![None, Some(item)]),
            (_, Some(TypeDefKind::Result(result))) => {
                self.of_cases(Int::U8, vec![result.ok.as_ref(), result.err.as_ref()])
            }
            (_, Some(TypeDefKind::Variant(variant))) => {
                let cases = variant.cases.iter().map(|case| case.ty.as_ref());
                self.of_cases(variant.tag(), cases.collect())
            }
            _ => format!("(call $mix {})", load(self.size(ty))),
        };
        let name = format!("$mix{}", self.functions.len());
        self.functions
            .push(format!("(func {name} (param $at i32) {body})"));
        name
    }
}
