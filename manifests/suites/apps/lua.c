/* Owns Lua's workloads. Each calls a function of lua.lua with a text, and gets one back. */
#include "lua.h"
#include "app.h"
#include "lauxlib.h"
#include "lualib.h"

static const char script[] = {
#embed "lua.lua"
};

/* The function and its input stay at the bottom of this stack. */
static lua_State *state;

FILE *never_reopen(const char *path, const char *mode, FILE *stream) {
    (void)path, (void)mode, (void)stream;
    return NULL;
}

static void start(const char *name, struct text text) {
    state = luaL_newstate();
    /* The collector paces itself by bytes, so it would run more often with wider pointers. Each
     * call ends with one full collection instead. */
    lua_gc(state, LUA_GCSTOP);
    luaL_requiref(state, LUA_GNAME, luaopen_base, 1);
    luaL_requiref(state, LUA_STRLIBNAME, luaopen_string, 1);
    luaL_requiref(state, LUA_TABLIBNAME, luaopen_table, 1);
    luaL_requiref(state, LUA_MATHLIBNAME, luaopen_math, 1);
    luaL_loadbuffer(state, script, sizeof script, "lua.lua");
    lua_call(state, 0, 1);
    lua_getfield(state, -1, name);
    lua_replace(state, 1);
    lua_settop(state, 1);
    lua_pushlstring(state, text.bytes, text.size);
}

static uint32_t call(void) {
    lua_pushvalue(state, 1);
    lua_pushvalue(state, 2);
    lua_call(state, 1, 1);
    size_t size;
    const char *text = luaL_checklstring(state, -1, &size);
    uint32_t digest = app_digest(text, size);
    lua_pop(state, 1);
    lua_gc(state, LUA_GCCOLLECT);
    return digest;
}

static void start_words(void) { start("count_words", app_prose(6 * 1024)); }
static void start_game(void) { start("play", app_prose(256)); }

const struct workload workloads[] = {
    {"lua_words", start_words, call, 0x2daf6a01},
    {"lua_game", start_game, call, 0x3a3759a9},
    {0},
};
