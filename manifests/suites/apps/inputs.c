/* Owns the generated inputs: random numbers, words, and several kinds of text. */
#include "app.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 1024, LONGEST_LINE = 1024 };

uint32_t app_random(uint32_t limit) {
    /* Knuth's linear congruential generator for MMIX, of which the high bits are used. */
    static uint64_t state = 2026;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

const char *app_word(void) {
    static char words[WORDS][10];
    char *word = words[app_random(2u << app_random(10))];
    if (*word == '\0') {
        uint32_t length = 3 + app_random(7);
        for (uint32_t at = 0; at < length; at++)
            word[at] = at % 2 ? "aeeiou"[app_random(6)] : "bdghklmnprsttvz"[app_random(15)];
    }
    return word;
}

/* Copies a form. In it, `@` stands for a word, `#` for a digit and `^` for a digit other than 0. */
static size_t fill_in(char *line, const char *form) {
    char *end = line;
    for (; *form != '\0'; form++) {
        if (*form == '@')
            end = stpcpy(end, app_word());
        else if (*form == '#')
            *end++ = (char)('0' + app_random(10));
        else if (*form == '^')
            *end++ = (char)('1' + app_random(9));
        else
            *end++ = *form;
    }
    return (size_t)(end - line);
}

static struct text generate(size_t limit, const char *const *forms, uint32_t count) {
    struct text text = {malloc(limit + 1), 0};
    for (;;) {
        char line[LONGEST_LINE];
        size_t size = fill_in(line, forms[app_random(count)]);
        if (size > limit - text.size)
            break;
        memcpy(text.bytes + text.size, line, size);
        text.size += size;
    }
    text.bytes[text.size] = '\0';
    return text;
}

#define GENERATE(limit, forms) generate(limit, forms, sizeof forms / sizeof *forms)

struct text app_access_log(size_t limit) {
#define CLIENT "10.0.#.^# - - [23/Jun/2026:14:0#:3# +0000] "
    static const char *const forms[] = {
        CLIENT "\"GET /@/@.html HTTP/1.1\" 200 ^### \"Mozilla/5.0 (X11; Linux x86_64)\"\n",
        CLIENT "\"GET /static/@.css HTTP/2.0\" 304 0 \"Mozilla/5.0 (Macintosh) Safari/60#\"\n",
        CLIENT "\"GET /search?q=@+@&page=^ HTTP/2.0\" 200 ^#### \"Mozilla/5.0 (Android 1#)\"\n",
        CLIENT "\"POST /api/v2/@/^### HTTP/1.1\" 201 ^## \"curl/8.#.0\"\n",
        CLIENT "\"GET /@ HTTP/1.1\" 404 153 \"@bot/^.0\"\n",
    };
    return GENERATE(limit, forms);
}

struct text app_prose(size_t limit) {
    static const char *const forms[] = {
        "The @ of the @ was @, and @ @ to a @ @.\n",
        "In 19## a @ @ had @ its @ with ^# @ @.\n",
        "\"Is @ @ @?\" said @, who @ that @ @ @.\n",
        "When @ @, @ @ @ for @; but @ is not @ @ @.\n",
    };
    return GENERATE(limit, forms);
}

struct text app_json_lines(size_t limit) {
    static const char *const forms[] = {
        "{\"id\":^####,\"user\":\"@\",\"paid\":true,\"tags\":[\"@\",\"@\"],"
        "\"items\":[{\"sku\":\"@-##\",\"count\":^,\"price\":^#.##}]}\n",
        "{\"id\":^####,\"user\":\"@\",\"paid\":true,\"tags\":[],\"note\":\"@ @\\n@\","
        "\"items\":[{\"sku\":\"@-##\",\"count\":^,\"price\":^.##},"
        "{\"sku\":\"@-##\",\"count\":^,\"price\":^##}]}\n",
        "{\"id\":^####,\"user\":\"@\",\"paid\":false,\"tags\":[\"@\"],\"note\":null,"
        "\"items\":[]}\n",
    };
    return GENERATE(limit, forms);
}

struct text app_javascript(size_t limit) {
    static const char *const forms[] = {
        "import { @, @ } from \"./@.js\";\n",
        "// Gives the @ of each @.\nfunction @(@, @ = ^#) {\n  if (@.length > ^) return null;\n"
        "  return @.map((@) => @ * ^ + @(\"@\"));\n}\n",
        "class @ extends @ {\n  async @(@) {\n    this.@ = await @(`/@/${@}`);\n  }\n}\n",
        "const @ = { @: ^##, @: [@, ...@], @: /@+/g };\n",
        "for (let i = 0; i < @.@; i++) {\n  @[i] += @ ? @.@(i) : -^;\n}\n",
    };
    return GENERATE(limit, forms);
}
