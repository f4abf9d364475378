;; Gives its arguments back, so that each type's result can be checked.
(module
  (func (export "integers") (param i32 i64) (result i32 i64) (local.get 0) (local.get 1))
  (func (export "floats") (param f32 f64) (result f32 f64) (local.get 0) (local.get 1))
  (func (export "vector") (result v128) (v128.const i64x2 1 -2))
  (func (export "nothing")))
