;; `walk` traps unless the start function and then `_initialize` have run once each, and unless the
;; bytes that the harness borrows are as the module left them.
(module
  (memory 1)
  (table 1 1 funcref)
  (global $stage (mut i32) (i32.const 0))
  (func $enter (param $stage i32)
    (if (i32.ne (global.get $stage) (local.get $stage)) (then (unreachable)))
    (global.set $stage (i32.add (local.get $stage) (i32.const 1))))
  (func $early (call $enter (i32.const 0)))
  (start $early)
  (func (export "_initialize") (local $at i32)
    (call $enter (i32.const 1))
    (loop $fill
      (i32.store8 (local.get $at) (local.get $at))
      (br_if $fill (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 512)))))
  (func (export "walk") (param $steps i64) (result i64) (local $at i32) (local $sum i64)
    (if (i32.ne (global.get $stage) (i32.const 2)) (then (unreachable)))
    (loop $step
      (local.set $at (i32.and (i32.wrap_i64 (local.get $steps)) (i32.const 511)))
      (if (i32.ne (i32.load8_u (local.get $at)) (i32.and (local.get $at) (i32.const 255)))
        (then (unreachable)))
      (local.set $sum (i64.add (local.get $sum) (local.get $steps)))
      (br_if $step (i64.gt_s (local.tee $steps (i64.sub (local.get $steps) (i64.const 1))) (i64.const 0))))
    (local.get $sum)))
