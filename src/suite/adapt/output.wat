;; Writing lines, in the first bytes of the module's memory. A function that uses these must run
;; under `borrowing`, which puts the bytes back.
;;
;;     16  a buffer's address and length     24  the count of bytes moved     32  the text

(global $text_end (mut i32) (i32.const 32))

;; Appends up to eight bytes, the lowest first.
(func $put (param $bytes i64)
  (call $store64 (global.get $text_end) (local.get $bytes))
  (global.set $text_end
    (i32.add (global.get $text_end)
      (i32.sub (i32.const 8) (i32.wrap_i64 (i64.shr_u (i64.clz (local.get $bytes)) (i64.const 3)))))))

;; Describes the bytes from $at to $end for a call that reads or writes.
(func $describe (param $at i32) (param $end i32)
  (call $store64 (i32.const 16)
    (i64.or (i64.extend_i32_u (local.get $at))
      (i64.shl (i64.extend_i32_u (i32.sub (local.get $end) (local.get $at))) (i64.const 32)))))

;; EAGAIN and EINTR. A runtime with an event loop may make its streams non-blocking.
(func $is_passing (param $errno i32) (result i32)
  (i32.or (i32.eq (local.get $errno) (i32.const 6)) (i32.eq (local.get $errno) (i32.const 27))))

;; Writes the text, which a runtime may take in several parts.
(func $flush (param $fd i32) (local $at i32) (local $errno i32)
  (local.set $at (i32.const 32))
  (loop $more
    (call $describe (local.get $at) (global.get $text_end))
    (local.set $errno (call $fd_write (local.get $fd) (i32.const 16) (i32.const 1) (i32.const 24)))
    (br_if $more (call $is_passing (local.get $errno)))
    (if (i32.or (local.get $errno) (i32.eqz (call $load32 (i32.const 24))))
      (then (unreachable)))
    (local.set $at (i32.add (local.get $at) (call $load32 (i32.const 24))))
    (br_if $more (i32.lt_u (local.get $at) (global.get $text_end))))
  (global.set $text_end (i32.const 32)))
