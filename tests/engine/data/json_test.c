#include "engine/data/json.h"

#include <jansson.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

static bool equals(spate_string text, const char *expected)
{
    return text.size == strlen(expected) && memcmp(text.data, expected, text.size) == 0;
}

START_TEST(validity_agrees_with_jansson_on_damaged_text)
{
    static const char sample[] =
        "{\"a\": [1, -2.5e+3, 0, true, null, {}], \"long name\\n\\u00e9\": {\"c\": [[], false]}}";
    static const char marks[] = "{}[]:,\"\\ \n0-.eu";
    uint64_t seed = 1;
    int valid = 0;
    for (int i = 0; i < 50000; i++) {
        size_t size = i % 8 ? sizeof sample - 1 : 1 + random_below(&seed, sizeof sample - 1);
        char *text = memory_copy(sample, size);
        for (uint32_t changes = random_below(&seed, 3); changes > 0; changes--)
            text[random_below(&seed, (uint32_t)size)] = marks[random_below(&seed, sizeof marks - 1)];
        json_error_t error;
        json_t *parsed = json_loadb(text, size, JSON_DECODE_ANY, &error);
        /* Jansson refuses some valid JSON that it cannot hold. */
        bool unheld = !parsed && (strstr(error.text, "Unicode") || strstr(error.text, "overflow") ||
                                  strstr(error.text, "NUL byte"));
        ASSERT_THAT(unheld || json_is_valid((spate_string){text, size}) == (parsed != NULL), "%.*s",
                    (int)size, text);
        valid += parsed != NULL;
        json_decref(parsed);
        free(text);
    }
    ck_assert(valid > 10000 && valid < 40000);
}
END_TEST

START_TEST(nesting_is_limited)
{
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    ck_assert(!json_is_valid((spate_string){text, sizeof text}));
    ck_assert(json_is_valid((spate_string){text + 1, sizeof text - 2}));
}
END_TEST

START_TEST(members_and_elements_are_found)
{
    spate_string object = string_of(" {\"a\": 1, \"x\": {\"b\": 0}, \"\\u0062\": [true, \"]\" ], \"a\": 2}"),
                 value;
    ck_assert(json_find_member(object, string_of("a"), &value) && equals(value, "2"));
    ck_assert(!json_find_member(object, string_of("c"), &value));
    ck_assert(!json_find_element(object, 0, &value));
    ck_assert(json_find_member(object, string_of("b"), &value));
    ck_assert(!json_find_element(value, 2, &value));
    ck_assert(json_find_element(value, 1, &value) && equals(value, "\"]\""));
}
END_TEST

START_TEST(escapes_are_made_and_undone)
{
    struct buffer text = {0};
    json_append_unescaped(&text, string_of("\"\\t\\/\\u00e9\\u20ac\\ud83d\\ude00\\ud83d.\\udcff\""), false);
    ck_assert_str_eq(buffer_text(&text), "\t/\u00e9\u20ac\U0001f600\ufffd.\ufffd");
    text.size = 0;
    json_append_bytes(&text, string_of("\"\\\n\x01\u00e9\xff"));
    ck_assert_str_eq(buffer_text(&text), "\"\\\"\\\\\\n\\u0001\u00e9\\udcff\"");
    buffer_fini(&text);
}
END_TEST

TEST_SUITE("json", validity_agrees_with_jansson_on_damaged_text, nesting_is_limited,
           members_and_elements_are_found, escapes_are_made_and_undone)
