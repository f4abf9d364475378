/* Owns QuickJS's workloads. Each calls a function of quickjs.js with a text, and gets one back. */
#include "quickjs.h"
#include "app.h"

#include <stdlib.h>

static const char script[] = {
#embed "quickjs.js"
    , 0};

static JSContext *context;
static JSValue function, input;

static JSValue checked(JSValue value) {
    if (JS_IsException(value))
        app_fail(JS_ToCString(context, JS_GetException(context)));
    return value;
}

static void *allocate(void *unused, size_t size) { return malloc(size); }
static void *allocate_zeros(void *unused, size_t count, size_t size) { return calloc(count, size); }
static void *resize(void *unused, void *block, size_t size) { return realloc(block, size); }
static void release(void *unused, void *block) { free(block); }

/* By default QuickJS would seed its hash tables from the system's entropy. */
static int seed(void *unused, uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at++)
        bytes[at] = (uint8_t)app_random(256);
    return 0;
}

static void start(const char *name, struct text text) {
    /* By default QuickJS would ask the system's allocator for the size of our blocks. */
    static const JSMallocFunctions heap = {allocate_zeros, allocate, release, resize,
                                           heap_usable_size};
    static const JSRuntimeOptions options = {JS_RUNTIME_OPTIONS_VERSION, &heap, NULL, seed};
    JSRuntime *runtime = JS_NewRuntime3(&options);
    /* The cycle collector starts at a number of bytes, which would come sooner with wider pointers.
     * The script makes no cycles, so counting references frees everything. */
    JS_SetGCThreshold(runtime, (size_t)-1);
    context = JS_NewContext(runtime);
    JSValue functions =
        checked(JS_Eval(context, script, sizeof script - 1, "quickjs.js", JS_EVAL_TYPE_GLOBAL));
    function = checked(JS_GetPropertyStr(context, functions, name));
    input = checked(JS_NewStringLen(context, text.bytes, text.size));
}

static uint32_t call(void) {
    JSValue result = checked(JS_Call(context, function, JS_UNDEFINED, 1, &input));
    size_t size;
    const char *text = JS_ToCStringLen(context, &size, result);
    uint32_t digest = app_digest(text, size);
    JS_FreeCString(context, text);
    JS_FreeValue(context, result);
    return digest;
}

static void start_json(void) { start("invoices", app_json_lines(12 * 1024)); }
static void start_regexp(void) { start("traffic", app_access_log(12 * 1024)); }
static void start_objects(void) { start("wordTree", app_prose(2 * 1024)); }

const struct workload workloads[] = {
    {"quickjs_json", start_json, call, 0x9d0f1dc5},
    {"quickjs_regexp", start_regexp, call, 0x87dee74a},
    {"quickjs_objects", start_objects, call, 0x3915f10d},
    {0},
};
