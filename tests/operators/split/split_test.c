#include "engine/base/buffer.h"
#include "tests/support/single_bolt.h"
#include "tests/support/suite.h"

START_TEST(white_space_gives_no_empty_piece)
{
    const char *rows =
        "count: 4, fields: {s: \"case n when 0 then ' a\\t\\tb' when 1 then 'é ' when 2 then '' end\", n: n}";
    check_bolt(rows, "use: split, with: {field: s, as: word}", "n,word\n0,a\n0,b\n1,é\n");
    check_bolt("count: 2, fields: {s: \"'a b'\"}", "use: split, with: {field: s}", "s\na\nb\na\nb\n");
}
END_TEST

START_TEST(a_separator_keeps_empty_pieces)
{
    const char *rows =
        "count: 4, fields: {s: \"case n when 0 then '::a:::b::' when 1 then ':' when 2 then '' end\", n: n}";
    check_bolt(rows, "use: split, with: {field: s, separator: '::'}",
               "n,s\n0,\"\"\n0,a\n0,:b\n0,\"\"\n1,:\n2,\"\"\n");
}
END_TEST

START_TEST(pieces_fill_many_batches_in_order)
{
    struct buffer alone = {0}, numbered = {0};
    buffer_append_text(&alone, "s\n");
    buffer_append_text(&numbered, "n,s\n");
    for (int n = 0; n < 300; n++) {
        for (int piece = 0; piece <= (n == 7 ? 5000 : n % 40); piece++) {
            buffer_printf(&alone, "%0*d\n", n % 30 + 3, n);
            buffer_printf(&numbered, "%d,%0*d\n", n, n % 30 + 3, n);
        }
    }
#define PIECES "s: \"trim(repeat(lpad('' || n, n % 30 + 3, '0') || ' ', if(n = 7, 5000, n % 40) + 1))\""
    const char *const bolts[] = {"use: split, with: {field: s}",
                                 "use: split, with: {field: s, separator: ' '}"};
    for (size_t i = 0; i < COUNT_OF(bolts); i++) {
        check_bolt("count: 300, fields: {" PIECES "}", bolts[i], buffer_text(&alone));
        check_bolt("count: 300, fields: {" PIECES ", n: n}", bolts[i], buffer_text(&numbered));
    }
    buffer_fini(&alone);
    buffer_fini(&numbered);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    const char *rows = "count: 1, fields: {n: n, line: \"'a'\"}";
    check_bolt_refused(rows, "use: split, with: {field: lin}", "did you mean 'line'");
    check_bolt_refused(rows, "use: split, with: {field: n}", "'n' has the type int");
    check_bolt_refused(rows, "use: split, with: {field: line, as: n}", "two fields named 'n'");
    check_bolt_refused(rows, "use: split, with: {field: line, separator: ''}", "'separator' is empty");
}
END_TEST

TEST_SUITE("split", white_space_gives_no_empty_piece, a_separator_keeps_empty_pieces,
           pieces_fill_many_batches_in_order, bad_options_are_refused)
