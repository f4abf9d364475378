;; `sum` adds up what `fill` has written. `fill` traps if it runs twice, or before `_initialize`.
(module
  (memory 1)
  (global $count (mut i32) (i32.const -1))
  (func (export "_initialize") (global.set $count (i32.const 0)))
  (func (export "fill") (param $count i32) (param $value i32) (result i32)
    (if (global.get $count) (then (unreachable)))
    (global.set $count (local.get $count))
    (memory.fill (i32.const 0) (local.get $value) (local.get $count))
    (local.get $count))
  (func (export "sum") (result i32) (local $at i32) (local $sum i32)
    (loop $next
      (local.set $sum (i32.add (local.get $sum) (i32.load8_u (local.get $at))))
      (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (global.get $count))))
    (local.get $sum)))
