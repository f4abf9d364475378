;; A reduced bug report: `run(n)` fills a buffer and hashes it, n times. It is the worked case of
;; docs/bisecting.md.
(module
  (memory 1)

  (func $fill (param $seed i64)
    (local $at i32)
    (loop $next
      (local.set $seed (i64.add (local.get $seed) (i64.const 0x9e3779b97f4a7c15)))
      (i64.store (local.get $at) (local.get $seed))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if $next (i32.lt_u (local.get $at) (i32.const 4096)))))

  (func $mix (param $a i64) (result i64)
    (local $at i32) (local $b i64) (local $c i64) (local $d i64)
    (loop $next
      (local.set $a (i64.add (local.get $a) (i64.load (local.get $at))))
      (local.set $b (i64.xor (local.get $b) (i64.rotl (local.get $a) (i64.const 13))))
      (local.set $c (i64.add (local.get $c) (i64.rotl (local.get $b) (i64.const 24))))
      (local.set $d (i64.xor (local.get $d) (i64.rotl (local.get $c) (i64.const 40))))
      (local.set $a (i64.xor (local.get $a) (i64.rotl (local.get $d) (i64.const 57))))
      (local.set $b (i64.xor (local.get $b) (i64.rotl (local.get $a) (i64.const 13))))
      (local.set $c (i64.add (local.get $c) (i64.rotl (local.get $b) (i64.const 24))))
      (local.set $d (i64.xor (local.get $d) (i64.rotl (local.get $c) (i64.const 40))))
      (local.set $a (i64.xor (local.get $a) (i64.rotl (local.get $d) (i64.const 57))))
      (local.set $b (i64.xor (local.get $b) (i64.rotl (local.get $a) (i64.const 13))))
      (local.set $c (i64.add (local.get $c) (i64.rotl (local.get $b) (i64.const 24))))
      (local.set $d (i64.xor (local.get $d) (i64.rotl (local.get $c) (i64.const 40))))
      (local.set $a (i64.xor (local.get $a) (i64.rotl (local.get $d) (i64.const 57))))
      (local.set $b (i64.xor (local.get $b) (i64.rotl (local.get $a) (i64.const 13))))
      (local.set $c (i64.add (local.get $c) (i64.rotl (local.get $b) (i64.const 24))))
      (local.set $d (i64.xor (local.get $d) (i64.rotl (local.get $c) (i64.const 40))))
      (local.set $a (i64.xor (local.get $a) (i64.rotl (local.get $d) (i64.const 57))))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br_if $next (i32.lt_u (local.get $at) (i32.const 4096))))
    (local.get $a))

  (func $run (export "run") (param $times i32) (result i64)
    (local $hash i64)
    (loop $next
      (call $fill (local.get $hash))
      (local.set $hash (call $mix (local.get $hash)))
      (local.set $times (i32.sub (local.get $times) (i32.const 1)))
      (br_if $next (local.get $times)))
    (local.get $hash)))
