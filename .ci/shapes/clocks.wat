;; Waits for 50 ms by one imported clock, and returns the microseconds that this took by another.
(module
  (import "host" "millis" (func $millis (result i32)))
  (import "host" "seconds" (func $seconds (result f64)))
  (func (export "wait") (result i64) (local $start f64) (local $end i32)
    (local.set $start (call $seconds))
    (local.set $end (i32.add (call $millis) (i32.const 51)))
    (loop $again (br_if $again (i32.lt_u (call $millis) (local.get $end))))
    (i64.trunc_f64_u (f64.mul (f64.sub (call $seconds) (local.get $start)) (f64.const 1e6)))))
