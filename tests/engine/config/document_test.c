#include "engine/config/document.h"

#include "engine/base/buffer.h"
#include "tests/support/suite.h"

static void append_node(struct buffer *text, const spate_node *node)
{
    if (node->text) {
        buffer_append_text(text, node->text);
        return;
    }
    buffer_append_byte(text, node->kind == SPATE_NODE_MAP ? '{' : '[');
    for (uint32_t i = 0; i < node->count; i++) {
        buffer_append_text(text, i ? " " : "");
        if (node->kind == SPATE_NODE_MAP)
            buffer_printf(text, "%s=", spate_node_text(spate_node_key_at(node, i)));
        append_node(text, spate_node_at(node, i));
    }
    buffer_append_byte(text, node->kind == SPATE_NODE_MAP ? '}' : ']');
}

/* The tree as {key=value key=[a b]}, or the error. */
static const char *parsed_bytes(spate_string content)
{
    static struct buffer text;
    struct arena arena = {0};
    struct error error;
    spate_node *root;
    text.size = 0;
    if (document_parse("f.yaml", "/", content, &arena, &root, &error) == 0)
        append_node(&text, root);
    else
        buffer_append_text(&text, error.message);
    arena_fini(&arena);
    return buffer_text(&text);
}

static const char *parsed(const char *content)
{
    return parsed_bytes(string_of(content));
}

START_TEST(scalars_stay_as_written)
{
    ck_assert_str_eq(parsed("a: 01234\nb: 12:30\nc: no\nd: 1.10\ne: ~\nf: !!str 7\n"),
                     "{a=01234 b=12:30 c=no d=1.10 e=~ f=7}");
    ck_assert_str_eq(parsed("a: >-\n  x > 1\n  and y\n"), "{a=x > 1 and y}");
    ck_assert_str_eq(parsed("---\na: 1\n---\n"), "{a=1}");
    ck_assert_str_eq(parsed("# only a comment\n"), "");
}
END_TEST

START_TEST(nodes_know_their_place_and_quoting)
{
    struct arena arena = {0};
    struct error error;
    spate_node *root;
    ASSERT_OK(
        document_parse("f", "/", string_of("\r\na:\r\n  - x\r\n  -  'y'\r\nb:\r\n"), &arena, &root, &error),
        &error);
    const spate_node *list = spate_node_find(root, "a"), *second = spate_node_at(list, 1);
    ck_assert_uint_eq(second->line, 4);
    ck_assert_uint_eq(second->column, 6);
    ck_assert(spate_node_was_quoted(second) && !spate_node_was_quoted(spate_node_at(list, 0)));
    ck_assert(spate_node_find(root, "b")->blank);
    ck_assert(!spate_node_at(list, 2) && !spate_node_key_at(list, 0) && !spate_node_find(list, "x"));
    arena_fini(&arena);
}
END_TEST

START_TEST(json_is_read)
{
    ck_assert_str_eq(
        parsed("{\n\t\"a\":[1,true],\n\t\"b\":\t\"\\/\\u00e9\\ud83d\\ude00\",\"c\":\"\\\\ud83d\"\n}"),
        "{a=[1 true] b=/é😀 c=\\ud83d}");
}
END_TEST

START_TEST(windows_encodings_are_read)
{
    static const char little[] = "\xFF\xFE"
                                 "a\0:\0 \0\xE9\0\r\0\n\0",
                      big[] = "\xFE\xFF\0a\0:\0 \0\xE9\0\n";
    ck_assert_str_eq(parsed("\xEF\xBB\xBF"
                            "a: é\r\nb: 2\r\n"),
                     "{a=é b=2}");
    ck_assert_str_eq(parsed_bytes((spate_string){little, sizeof little - 1}), "{a=é}");
    ck_assert_str_eq(parsed_bytes((spate_string){big, sizeof big - 1}), "{a=é}");
}
END_TEST

START_TEST(own_keys_and_earlier_maps_win_a_merge)
{
    ck_assert_str_eq(parsed("- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {w: 3, <<: [*a, *b], x: 3}\n- *b\n"),
                     "[{x=1 y=1} {y=2 z=2} {w=3 y=1 z=2 x=3} {y=2 z=2}]");
    ck_assert_str_eq(parsed("'<<': 1"), "{<<=1}");
}
END_TEST

START_TEST(mistakes_get_a_line_and_a_hint)
{
    static const char *const cases[][3] = {
        {"a: 1\nb: 2\na: 3\n", "f.yaml:3: ", "duplicate key 'a'; the first is on line 1"},
        {"a:\n\tb: 1\n", "f.yaml:2: ", "indent with spaces"},
        {"a:\n  b: 1\n\tc: 1\n", "f.yaml:3: ", "indent with spaces"},
        {"x:\n  set: {a: f(x, 0)}\n", "f.yaml:2: ", "'a' is cut short at a comma"},
        {"{a: f(x, 0), b: g(y, 0)}", "f.yaml:1: ", "'a' is cut short at a comma"},
        {"{a: x in ('p', 'q')}", "f.yaml:1: ", "a comma ends the value"},
        {"with: {path: ${input}}\n", "f.yaml:1: ", "put quotes around a value that has ${name}"},
        {"a: 1\npath: *.csv\n", "f.yaml:2: ", "starts with * or &"},
        {"path: -\n", "f.yaml:1: ", "lone dash"},
        {"with: {path: - }\n", "f.yaml:1: ", "quotes"},
        {"where: 'icu' = ward\n", "f.yaml:1: ", "starts with a quote must end with it"},
        {"a: \"\\d+\"\n", "f.yaml:1: ", "use single quotes"},
        {"a: 1\nb: 'open\nc: 2\n", "f.yaml:2: ", "a quote is not closed"},
        {"a: 1\nb 2\nc: 3\n", "f.yaml:2: ", "needs a colon"},
        {"a: 1\n  b: 2\n", "f.yaml:2: ", "check the indentation"},
        {"a:\n    b: 1\n  c: 2\n", "f.yaml:3: ", "indented as its neighbours"},
        {"a: {b: 1\nc: 2\n", "f.yaml:2: ", "starts on line 1"},
        {"where: !done\n", "f.yaml:1: ", "starts with !"},
        {"a: &base 1\nb: *bsae\n", "f.yaml:2: ", "did you mean 'base'?"},
        {"a: &a [*a]\n", "f.yaml:1: ", "no earlier value has the anchor &a"},
        {"<<: text\n", "f.yaml:1: ", "'<<' takes a map"},
        {"[a]: 1\n", "f.yaml:1: ", "a key must be text"},
        {"a: \"x\\0y\"\n", "f.yaml:1: ", "zero byte"},
        {"a: 1\nb: caf\xE9\n", "f.yaml:2: ", "UTF-8"},
        {"a: 1\nb:\u00a02\nc: 3\n", "f.yaml:2: ", "no-break space"},
        {"a:\u00a01\nb: 2\n", "f.yaml:1: ", "no-break space"},
        {"a:\n  b:\u00a01\n", "f.yaml:2: ", "no-break space"},
        {"a:\n\u00a0\u00a0b: 1\n", "f.yaml:2: ", "no-break space"},
        {"a:\n  b:1\n  c: 2\n", "f.yaml:3: ", "the line above needs a space"},
        {"a: 1\npath: \u201c-\u201d\n", "f.yaml:2: ", "curly quote"},
        {"```yaml\na: 1\n```\n", "f.yaml:1: ", "backticks"},
        {"a: 1\n---\nb: 2\n", "f.yaml:2: ", "a second document"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *message = parsed(cases[i][0]);
        ASSERT_CONTAINS(message, cases[i][1]);
        ASSERT_CONTAINS(message, cases[i][2]);
    }
}
END_TEST

static void assert_refused(struct buffer *content, const char *part)
{
    const char *message = parsed(buffer_text(content));
    ASSERT_THAT(strstr(message, part), "\"%.200s\" lacks \"%s\"", message, part);
    buffer_fini(content);
}

START_TEST(limits_bound_the_work)
{
    struct buffer content = {0};
    buffer_append_text(&content, "a0: &a0 [x, x]\n");
    for (int i = 1; i < 40; i++)
        buffer_printf(&content, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(&content, "with its aliases expanded");

    buffer_printf(&content, "- &big %0*d\n", 1 << 20, 0);
    for (int i = 0; i < 20; i++)
        buffer_append_text(&content, "- *big\n");
    assert_refused(&content, "with its aliases expanded");

    for (int i = 0; i < 100000; i++)
        buffer_append_byte(&content, '[');
    assert_refused(&content, "nested more than 64 deep");

    buffer_append_text(&content, "a0: &a0 x\n");
    for (int i = 1; i < 100; i++)
        buffer_printf(&content, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    assert_refused(&content, "nested more than 64 deep");

    for (int i = 0; i <= DOCUMENT_MAX_KEYS; i++)
        buffer_printf(&content, "k%d: 1\n", i);
    assert_refused(&content, "f.yaml:4097: a map has at most 4096 keys");

    buffer_printf(&content, "#%0*d", DOCUMENT_MAX_BYTES, 0);
    assert_refused(&content, "larger than the limit of 4 MiB");
}
END_TEST

TEST_SUITE("document", scalars_stay_as_written, nodes_know_their_place_and_quoting, json_is_read,
           windows_encodings_are_read, own_keys_and_earlier_maps_win_a_merge, mistakes_get_a_line_and_a_hint,
           limits_bound_the_work)
