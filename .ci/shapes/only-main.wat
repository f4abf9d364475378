;; What reducing leaves: a private memory, an import that nothing calls, and `main`.
(module
  (import "env" "log" (func (param f64)))
  (memory 1)
  (data (i32.const 16) "\2a")
  (func (export "main") (param i32 i32) (result i32) (i32.load8_u (i32.const 16))))
