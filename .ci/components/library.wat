;; A library with an export for each kind of value. `greet` prints through the release of WASI that
;; wasmdig's own caller imports too.
(component
  (import "wasi:io/error@0.2.12" (instance $error (export "error" (type (sub resource)))))
  (alias export $error "error" (type $error))
  (import "wasi:io/streams@0.2.12" (instance $streams
    (export "output-stream" (type $stream (sub resource)))
    (export "error" (type $cause (eq $error)))
    (type $variant (variant (case "last-operation-failed" (own $cause)) (case "closed")))
    (export "stream-error" (type $failure (eq $variant)))
    (export "[method]output-stream.blocking-write-and-flush"
      (func (param "self" (borrow $stream)) (param "contents" (list u8)) (result (result (error $failure)))))))
  (alias export $streams "output-stream" (type $stream))
  (import "wasi:cli/stdout@0.2.12" (instance $stdout
    (export "output-stream" (type $own (eq $stream)))
    (export "get-stdout" (func (result (own $own))))))
  (type $fields (record (field "number" u8) (field "words" (list string))))
  (import "labelled" (type $labelled (eq $fields)))

  (core module $heap
    (memory (export "memory") 4)
    ;; Each argument has a place of its own, until this starts again.
    (global $next (mut i32) (i32.const 0))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.set $next (i32.and (i32.add (global.get $next) (i32.const 1024)) (i32.const 0x3fff)))
      (i32.add (global.get $next) (i32.const 1024))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $stdout (canon lower (func $stdout "get-stdout")))
  (core func $write
    (canon lower (func $streams "[method]output-stream.blocking-write-and-flush") (memory $memory)))

  (core module $code
    (import "heap" "memory" (memory 4))
    (import "wasi" "stdout" (func $stdout (result i32)))
    (import "wasi" "write" (func $write (param i32 i32 i32 i32)))
    (global $scale (mut i64) (i64.const 1))
    (global $calls (mut i32) (i32.const 0))
    (func (export "scale") (param i64) (global.set $scale (i64.mul (global.get $scale) (local.get 0))))
    (func (export "squares") (param $n i64) (result i64) (local $sum i64)
      (loop $next
        (local.set $sum (i64.add (local.get $sum) (i64.mul (local.get $n) (local.get $n))))
        (br_if $next (i64.gt_s (local.tee $n (i64.sub (local.get $n) (i64.const 1))) (i64.const 0))))
      (i64.mul (local.get $sum) (global.get $scale)))
    (func (export "count") (result i32)
      (global.set $calls (i32.add (global.get $calls) (i32.const 1))) (global.get $calls))
    ;; Only its first call does any work.
    (func (export "once")
      (memory.fill (i32.const 0x8000) (i32.const 0) (select (i32.const 0) (i32.const 100_000) (global.get $calls)))
      (global.set $calls (i32.const 1)))
    (func (export "same") (param i32) (result i32) (local.get 0))
    (func (export "half") (param f64) (result f64) (f64.mul (local.get 0) (f64.const 0.5)))
    (func (export "last") (param $at i32) (param $count i32) (result i32)
      (i32.load16_s (i32.add (local.get $at) (i32.shl (i32.sub (local.get $count) (i32.const 1)) (i32.const 1)))))
    (func (export "greet") (param i32 i32) (call $write (call $stdout) (local.get 0) (local.get 1) (i32.const 64)))
    (func (export "echo") (param i32 i32) (result i32)
      (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) (i32.const 0))
    (func (export "zeros") (param i32) (result i32)
      (i32.store (i32.const 0) (i32.const 0x8000)) (i32.store (i32.const 4) (local.get 0)) (i32.const 0))
    ;; An error for 0, and else a record of the number and the words.
    (func (export "label") (param i32 i32 i32) (result i32)
      (i32.store (i32.const 0) (i32.eqz (local.get 0))) (i32.store (i32.const 4) (local.get 0))
      (i32.store (i32.const 8) (local.get 1)) (i32.store (i32.const 12) (local.get 2)) (i32.const 0)))
  (core instance $code (instantiate $code
    (with "heap" (instance $heap))
    (with "wasi" (instance (export "stdout" (func $stdout)) (export "write" (func $write))))))

  (func (export "scale") (param "by" u64) (canon lift (core func $code "scale")))
  (func (export "squares") (param "n" u64) (result u64) (canon lift (core func $code "squares")))
  (func (export "count") (result u32) (canon lift (core func $code "count")))
  (func (export "once") (canon lift (core func $code "once")))
  (func (export "same") (param "value" u32) (result u32) (canon lift (core func $code "same")))
  (func (export "code") (param "letter" char) (result u32) (canon lift (core func $code "same")))
  (func (export "last") (param "items" (list s16)) (result s16)
    (canon lift (core func $code "last") (memory $memory) (realloc $realloc)))
  (func (export "greet") (param "text" string)
    (canon lift (core func $code "greet") (memory $memory) (realloc $realloc)))
  (func (export "echo") (param "text" string) (result string)
    (canon lift (core func $code "echo") (memory $memory) (realloc $realloc)))
  (func (export "zeros") (param "count" u32) (result (list u8))
    (canon lift (core func $code "zeros") (memory $memory)))
  (func (export "label") (param "number" u8) (param "words" (list string)) (result (result $labelled))
    (canon lift (core func $code "label") (memory $memory) (realloc $realloc)))
  (func $half (param "value" f64) (result f64) (canon lift (core func $code "half")))
  (instance $floats (export "half" (func $half)))
  (export "test:maths/floats@1.0.0" (instance $floats)))
