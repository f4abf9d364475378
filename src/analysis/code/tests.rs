use proptest::prelude::*;

use super::{
    counts::Kind,
    instruction::Architecture::{Aarch64, X86_64},
    listing::Body,
    *,
};

/// `x86` is in hexadecimal.
fn bytes(x86: &str) -> Vec<u8> {
    let digits: Vec<char> = x86.chars().filter(char::is_ascii_hexdigit).collect();
    let byte = |pair: &[char]| u8::from_str_radix(&String::from_iter(pair), 16).unwrap();
    digits.chunks(2).map(byte).collect()
}

fn body(bytes: Vec<u8>, samples: &[usize]) -> Body {
    Body {
        bytes,
        samples: samples.into(),
        ..Body::default()
    }
}

fn x86(code: &str, samples: &[usize]) -> Listing {
    Listing::of(X86_64, &body(bytes(code), samples)).unwrap()
}

fn aarch64(words: &[u32]) -> Listing {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Listing::of(Aarch64, &body(bytes, &[])).unwrap()
}

fn texts<'a>(instructions: impl IntoIterator<Item = &'a Instruction>) -> String {
    let texts: Vec<String> = instructions.into_iter().map(Instruction::text).collect();
    texts.join("; ")
}

/// The loads and stores of the stack and of other memory, the calls and the branches.
fn kinds(listing: &Listing) -> Vec<usize> {
    let parts = Parts([listing.instructions.iter().collect(), Vec::new()]);
    let kinds = Kind::ALL[2..].iter();
    kinds.map(|kind| parts.count(*kind)[0]).collect()
}

fn hottest_loops(a: Listing, b: Listing) -> Option<[String; 2]> {
    let contrast = Contrast::of([a, b]);
    Some(contrast.hottest_loop()?.0.map(texts))
}

#[test]
fn x86_is_decoded_and_counted_by_kind() {
    let code = "55 4889e5 488945f8 48030424 48010f 483917 488d0437 c5fe7f07 e800010000 7501 5d c3";
    let listing = x86(code, &[]);
    assert_eq!(
        texts(&listing.instructions),
        "push rbp; mov rbp, rsp; mov qword [rbp-8], rax; add rax, qword [rsp]; \
         add qword [rdi], rcx; cmp qword [rdi], rdx; lea rax, [rdi+rsi]; \
         vmovdqu ymmword [rdi], ymm0; call elsewhere; jne L1; pop rbp; ret"
    );
    assert_eq!(kinds(&listing), [2, 2, 2, 2, 1, 1]);
}

#[test]
fn rbp_is_the_stack_only_in_a_function_with_a_frame() {
    assert_eq!(kinds(&x86("488b4508 c3", &[])), [0, 0, 1, 0, 0, 0]);
}

#[test]
fn aarch64_is_decoded_and_counted_by_kind() {
    let listing = aarch64(&[
        0xa9bf7bfd, 0x910003fd, 0xf9400020, 0xf81f83a0, 0x0e0c3c02, 0x580000e3, 0x94000100,
        0x71000442, 0x54ffff41, 0xa8c17bfd, 0xd65f03c0, 0, 0x8b020020, 0x8b020020,
    ]);
    assert_eq!(
        texts(&listing.instructions),
        "stp x29, x30, [sp, #-0x10]!; mov x29, sp; ldr x0, [x1]; stur x0, [x29, #-8]; \
         mov w2, v0.s[1]; ldr x3, data; bl elsewhere; subs w2, w2, #1; b.ne L1; \
         ldp x29, x30, [sp], #0x10; ret"
    );
    assert_eq!(kinds(&listing), [1, 2, 2, 0, 1, 1]);
    let [own, _] = hottest_loops(listing.clone(), listing).unwrap();
    assert!(own.starts_with("ldr x0, [x1]") && own.ends_with("b.ne L1"));
}

#[test]
fn tables_constants_and_padding_are_no_instructions() {
    for (code, instructions) in [
        // A table of two cases after its jump, as Cranelift lays it out.
        (
            "488d0d02000000 ffe1 08000000 0b000000 31c0 c3 ffc0 c3",
            "lea rcx, [data]; jmp rcx; xor eax, eax; ret; inc eax; ret",
        ),
        // A constant, after zeros that align it.
        (
            "f20f100508000000 c3 00000000000000 c3c3c3c3c3c3c3c3",
            "movsd xmm0, qword [=0xc3c3c3c3c3c3c3c3]; ret",
        ),
        // V8's table of cases and its table of safepoints, after a call that traps.
        (
            "4c8d1511000000 41ff24ca 0f1f00 c3 e800100000 0f1f4000 1122334455667788",
            "lea r10, [data]; jmp qword [r10+rcx*8]; ret; call elsewhere",
        ),
        (
            "7401 c3 e800100000 90 0f1f00 05000000 91000000",
            "je L1; ret; call elsewhere",
        ),
        ("90 9090 e800100000 02000000 91000000", "call elsewhere"),
        // The calls that only a fault leads to.
        (
            "7401 c3 e800100000 e800100000 e800100000",
            "je L1; ret; call elsewhere",
        ),
        // A table that is made of jumps is code.
        (
            "488d0d02000000 ffe1 e905000000 e901000000 c3 c3",
            "lea rcx, [data]; jmp rcx; jmp L1; jmp L2; ret; ret",
        ),
    ] {
        assert_eq!(texts(&x86(code, &[]).instructions), instructions);
    }
}

#[test]
fn a_table_is_read_whatever_instruction_its_first_entry_looks_like() {
    for distance in 4..0x300u32 {
        let padding = "90".repeat(distance as usize - 4);
        let entry = format!("{:08x}", distance.swap_bytes());
        let listing = x86(&format!("488d0d02000000 ffe1 {entry} {padding} c3"), &[]);
        assert_eq!(
            texts(&listing.instructions),
            "lea rcx, [data]; jmp rcx; ret",
            "{distance}"
        );
    }
}

#[test]
fn a_rare_path_that_jumps_back_is_no_loop_but_may_be_part_of_one() {
    let no_loop = x86("7403 ffc0 c3 e800100000 ebf6", &[2]);
    assert_eq!(hottest_loops(no_loop.clone(), no_loop), None);

    let plain = x86("ffc8 75fc c3", &[0]);
    let checked = x86("483b0f 7305 ffc8 75f7 c3 e800100000 ebf4", &[5]);
    let contrast = Contrast::of([plain, checked]);
    let parts = contrast.hottest_loop().unwrap();
    assert_eq!(contrast.rare_paths(&parts), [0, 2]);
    let lines = contrast.aligned(&parts);
    let added = lines.iter().filter(|line| !line.is_alike);
    assert_eq!(
        texts(added.flat_map(|line| line.sides).flatten()),
        "cmp rcx, qword [rdi]; jae L3; call elsewhere; jmp L2"
    );
}

#[test]
fn the_hottest_loop_is_set_beside_its_own_counterpart() {
    // An outer loop holds one that decrements and one that shifts, which are about as hot.
    let code = "31c0 ffc8 75fc d1e1 75fc ffca 75f2 c3";
    let (a, b) = (x86(code, &[2, 2, 6]), x86(code, &[2, 6, 6, 6]));
    assert_eq!(hottest_loops(a, b).unwrap(), ["shl ecx, 1; jne L3"; 2]);
    // Most of the time is in no loop.
    let after = x86(code, &[2, 14, 14]);
    assert_eq!(hottest_loops(after.clone(), after), None);
}

#[test]
fn addresses_and_registers_hide_no_difference_and_make_none() {
    let placed = |code: &str, start| Listing {
        start,
        ..x86(code, &[])
    };
    let code = "49ba0010a0b0c07f0000 41ffd2 48b9ffffffffff0f0000 e800100000 488b442408 83c001 c3";
    let likeness = |old: &str, new: &str, start| {
        let other = placed(&code.replace(old, new), start);
        Contrast::of([placed(code, Some(0x1040)), other]).likeness()
    };
    assert_eq!(likeness("a0b0", "1122", Some(0x5040)), Likeness::Identical);
    assert_eq!(likeness("e80010", "e80020", None), Likeness::Same);
    assert_eq!(likeness("c3", "c3", Some(0)), Likeness::PlacedDifferently);
    assert_eq!(likeness("c3", "90c3", None), Likeness::PlacedDifferently);
    assert_eq!(likeness("442408", "4c2410", None), Likeness::OtherOperands);
    assert_eq!(likeness("ff0f00", "ff0300", None), Likeness::Different);
    assert_eq!(likeness("83c001", "83c002", None), Likeness::Different);
    assert_eq!(likeness("442408", "4708", None), Likeness::Different);
    assert_eq!(likeness("83c001", "4883c001", None), Likeness::Different);
}

#[test]
fn the_tier_that_ran_most_is_shown_with_the_samples_of_every_process() {
    let bodies = [
        body(bytes("31c0 31c0 c3"), &[0, 0, 0]),
        body(bytes("e800100000 c3"), &[5, 5]),
        body(bytes("e800200000 c3"), &[0, 5]),
    ];
    let listing = Listing::hottest(X86_64, &bodies.each_ref())
        .unwrap()
        .unwrap();
    let samples: Vec<_> = listing.instructions.iter().map(|it| it.samples).collect();
    assert_eq!((samples, listing.other_samples), (vec![1, 3], 3));
}

#[test]
fn a_long_function_is_cut_down_to_its_differences() {
    let long = |middle: &str| x86(&format!("{0} {middle} {0} c3", "31c0".repeat(30)), &[0]);
    let contrast = Contrast::of([long("ffc0"), long("ffc8")]);
    let lines = contrast.aligned(&contrast.whole());
    let (folds, is_cut) = excerpt(&lines, 20);
    let lengths: Vec<usize> = folds.iter().map(|fold| fold.len()).collect();
    assert_eq!(lengths, [1, 1, 1, 24, 1, 1, 1, 1, 1, 1, 1, 25, 1, 1, 1]);
    assert!(!is_cut && !folds[7][0].is_alike);
    assert_eq!(excerpt(&lines, 5).0[0][0].sides[0].unwrap().samples, 1);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn any_bytes_are_aligned_with_none_lost(
        architecture in prop::sample::select(vec![X86_64, Aarch64]),
        sides in prop::array::uniform2(prop::collection::vec(any::<u8>(), 0..48)),
    ) {
        let listing = |bytes| Listing::of(architecture, &body(bytes, &[0, 7])).unwrap();
        let contrast = Contrast::of(sides.map(listing));
        let parts = contrast.hottest_loop().unwrap_or(contrast.whole());
        let lines = contrast.aligned(&parts);
        for side in 0..2 {
            let shown: Vec<_> = lines.iter().filter_map(|line| line.sides[side]).collect();
            prop_assert_eq!(&shown, &parts.0[side]);
        }
    }
}
