/* Owns tree-sitter's workloads: what an editor does to open and to colour a file of JavaScript. */
#include "app.h"
#include "tree_sitter/api.h"

const TSLanguage *tree_sitter_javascript(void);

static const char highlights[] = "(comment) @comment (string) @string (number) @number"
                                 " (property_identifier) @property (identifier) @variable"
                                 " (function_declaration name: (identifier) @function)"
                                 " (call_expression function: (identifier) @call)"
                                 " [\"class\" \"const\" \"for\" \"if\" \"return\"] @keyword";

static TSParser *parser;
static struct text source;
static TSTree *tree;
static TSQuery *query;

static TSTree *parse(void) {
    TSTree *parsed = ts_parser_parse_string(parser, NULL, source.bytes, (uint32_t)source.size);
    app_require(parsed != NULL && !ts_node_has_error(ts_tree_root_node(parsed)),
                "tree-sitter found a syntax error");
    return parsed;
}

static void start(size_t size) {
    parser = ts_parser_new();
    app_require(ts_parser_set_language(parser, tree_sitter_javascript()),
                "tree-sitter refused the grammar");
    source = app_javascript(size);
}

static void prepare_source(void) { start(2 * 1024); }

static void prepare_tree(void) {
    start(6 * 1024);
    tree = parse();
    uint32_t offset;
    TSQueryError error;
    query =
        ts_query_new(tree_sitter_javascript(), highlights, sizeof highlights - 1, &offset, &error);
    app_require(query != NULL, "tree-sitter refused the query");
}

static uint32_t mix_node(uint32_t digest, TSNode node) {
    digest = app_mix(digest, ts_node_symbol(node));
    digest = app_mix(digest, ts_node_descendant_count(node));
    return app_mix(app_mix(digest, ts_node_start_byte(node)), ts_node_end_byte(node));
}

static uint32_t parse_source(void) {
    TSTree *parsed = parse();
    TSNode root = ts_tree_root_node(parsed);
    uint32_t digest = 0;
    for (uint32_t at = 0; at < ts_node_child_count(root); at++)
        digest = mix_node(digest, ts_node_child(root, at));
    ts_tree_delete(parsed);
    return digest;
}

static uint32_t highlight(void) {
    TSQueryCursor *cursor = ts_query_cursor_new();
    ts_query_cursor_exec(cursor, query, ts_tree_root_node(tree));
    TSQueryMatch match;
    uint32_t digest = 0, at;
    while (ts_query_cursor_next_capture(cursor, &match, &at))
        digest = mix_node(app_mix(digest, match.captures[at].index), match.captures[at].node);
    ts_query_cursor_delete(cursor);
    return digest;
}

const struct workload workloads[] = {
    {"treesitter_parse", prepare_source, parse_source, 0x4d6844cb},
    {"treesitter_highlight", prepare_tree, highlight, 0x48f9fd94},
    {0},
};
