;; Imports a memory, a table, two globals and a function. With an argument of 0 it does not call
;; the function, and gives the stack pointer plus 5.
(module
  (import "env" "memory" (memory 2))
  (import "env" "table" (table 1 funcref))
  (import "env" "__table_base" (global $base i32))
  (import "env" "__stack_pointer" (global $stack (mut i32)))
  (import "env" "abort" (func $abort (param i32) (result i32)))
  (elem (global.get $base) $five)
  (func $five (result i32) (i32.const 5))
  (func (export "run") (param $aborts i32) (result i32)
    (if (local.get $aborts) (then (drop (call $abort (i32.const 1)))))
    (i32.add (global.get $stack) (call_indirect (result i32) (global.get $base)))))
