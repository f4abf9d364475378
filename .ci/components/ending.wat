;; A command component whose `run` returns success. The checks put other endings in its place.
(component
  (core module $code
    (func (export "main") (result i32)
      (i32.const 0)))
  (core instance $running (instantiate $code))
  (func $main (result (result)) (canon lift (core func $running "main")))
  (instance $entry (export "run" (func $main)))
  (export "wasi:cli/run@0.2.3" (instance $entry)))
