;; What the module that calls a component's export needs besides its calls.

;; Room for the strings and lists that one call returns. Each call starts again at $arena.
(global $arena (mut i32) (i32.const 0))
(global $free (mut i32) (i32.const 0))
(global $arena_end (mut i32) (i32.const 0))

;; Moves to new pages, of twice the size that a call has needed so far.
(func $new_arena (param $wanted i32) (local $pages i32) (local $first i32)
  (local.set $pages
    (i32.add (i32.const 1)
      (i32.shr_u (i32.add (local.get $wanted) (i32.sub (global.get $arena_end) (global.get $arena)))
                 (i32.const 15))))
  (local.set $first (memory.grow (local.get $pages)))
  (if (i32.eq (local.get $first) (i32.const -1)) (then (unreachable)))
  (global.set $arena (i32.shl (local.get $first) (i32.const 16)))
  (global.set $free (global.get $arena))
  (global.set $arena_end (i32.add (global.get $arena) (i32.shl (local.get $pages) (i32.const 16)))))

(func (export "cabi_realloc")
  (param $old i32) (param $old_size i32) (param $align i32) (param $size i32) (result i32)
  (local $rounded i32) (local $at i32)
  (local.set $rounded (i32.and (i32.add (local.get $size) (i32.const 7)) (i32.const -8)))
  (if (i32.ge_u (local.get $rounded) (i32.sub (global.get $arena_end) (global.get $free)))
    (then (call $new_arena (local.get $rounded))))
  (local.set $at (global.get $free))
  (global.set $free (i32.add (local.get $at) (local.get $rounded)))
  (memory.copy (local.get $at) (local.get $old)
    (select (local.get $old_size) (local.get $size) (i32.lt_u (local.get $old_size) (local.get $size))))
  (local.get $at))

(global $digest (mut i64) (i64.const 0))

(func $mix (param $bits i64)
  (global.set $digest
    (i64.mul (i64.rotl (i64.xor (global.get $digest) (local.get $bits)) (i64.const 23))
             (i64.const 0x9e3779b97f4a7c15))))

;; Runtimes are free to differ in the bits of a NaN.
(func $mix_float (param $value f64)
  (call $mix (select (i64.reinterpret_f64 (local.get $value)) (i64.const -1)
                     (f64.eq (local.get $value) (local.get $value)))))

;; Mixes in the string or the list that is described at $list, whose items have this size.
(func $mix_bytes (param $list i32) (param $size i32) (local $at i32) (local $end i32) (local $digest i64)
  (local.set $at (i32.load (local.get $list)))
  (local.set $end
    (i32.add (local.get $at) (i32.mul (i32.load offset=4 (local.get $list)) (local.get $size))))
  (call $mix (i64.load32_u offset=4 (local.get $list)))
  ;; This repeats $mix, as a call for each word would cost more than many an export does.
  (local.set $digest (global.get $digest))
  (loop $word
    (if (i32.ge_u (i32.sub (local.get $end) (local.get $at)) (i32.const 8))
      (then
        (local.set $digest
          (i64.mul (i64.rotl (i64.xor (local.get $digest) (i64.load (local.get $at))) (i64.const 23))
                   (i64.const 0x9e3779b97f4a7c15)))
        (local.set $at (i32.add (local.get $at) (i32.const 8)))
        (br $word))))
  (global.set $digest (local.get $digest))
  (loop $byte
    (if (i32.lt_u (local.get $at) (local.get $end))
      (then (call $mix (i64.load8_u (local.get $at)))
            (local.set $at (i32.add (local.get $at) (i32.const 1)))
            (br $byte)))))
