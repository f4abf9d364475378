;; Functions that do, or do not, do the same each time that they are called.
(module
  (global $calls (mut i32) (i32.const 0))

  ;; Counts this call, and gives the number of earlier ones.
  (func $earlier (result i32)
    (global.get $calls)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1))))

  (func $work (param $turns i32) (result i32) (local $sum i32)
    (loop $turn
      (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 31)) (local.get $turns)))
      (br_if $turn (i32.gt_s (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))) (i32.const 0))))
    (local.get $sum))

  (func (export "steady") (result i32 f64) (call $work (i32.const 10_000)) (f64.const 0.5))
  (func (export "nan") (result f32) (f32.div (f32.const 0) (f32.const 0)))
  (func (export "sets_up") (drop (call $work (select (i32.const 10) (i32.const 500) (call $earlier)))))
  (func (export "other_result") (result i32) (i32.eqz (call $earlier)))
  (func (export "late_result") (result i32) (i32.gt_u (call $earlier) (i32.const 500)))
  ;; The untimed copy makes fewer calls than this, so only the timed ones show it.
  (func (export "later_result") (result i32) (i32.gt_u (call $earlier) (i32.const 5000)))
  (func (export "less_work") (drop (call $work (select (i32.const 0) (i32.const 100_000) (call $earlier)))))
  ;; In the untimed copy's calls it grows by less than twice.
  (func (export "growing") (drop (call $work (i32.add (call $earlier) (i32.const 2000)))))
  (func (export "varying") (drop (call $work (i32.add (i32.and (call $earlier) (i32.const 63)) (i32.const 2000)))))
  (func (export "more_work") (drop (call $work (i32.mul (call $earlier) (i32.const 100))))))
