#include "engine/config/options.h"

#include "engine/base/file.h"
#include "engine/config/document.h"
#include "tests/support/suite.h"

struct settings {
    int64_t count;
    double share;
    bool loud;
    const char *label;
    const char *path;
    int64_t wait_ns;
    int64_t bytes;
    int format;
    spate_schema fields;
    const spate_node *extra;
    int64_t pin;
};

#define AT(member) .offset = offsetof(struct settings, member)
static const spate_option table[] = {
    {"count", SPATE_OPTION_INT, AT(count), .fallback = "3", .minimum = "1", .maximum = "9"},
    {"share", SPATE_OPTION_FLOAT, AT(share), .maximum = "1"},
    {"loud", SPATE_OPTION_BOOL, AT(loud)},
    {"label", SPATE_OPTION_STRING, AT(label), .flags = SPATE_OPTION_REQUIRED, .help = "What to call it."},
    {"path", SPATE_OPTION_PATH, AT(path)},
    {"wait", SPATE_OPTION_DURATION, AT(wait_ns), .minimum = "1ms"},
    {"bytes", SPATE_OPTION_SIZE, AT(bytes), .fallback = "1KiB"},
    {"format", SPATE_OPTION_CHOICE, AT(format), .choices = "text|csv|jsonl"},
    {"fields", SPATE_OPTION_FIELDS, AT(fields)},
    {"extra", SPATE_OPTION_NODE, AT(extra)},
    {"pin", SPATE_OPTION_INT, AT(pin), .flags = SPATE_OPTION_SECRET},
    {0},
};

static struct arena arena;
static struct error error;

static int read_settings(const char *yaml, struct settings *settings)
{
    spate_node *root;
    *settings = (struct settings){.format = -1};
    ASSERT_OK(document_parse("c.yaml", "/etc/spate", string_of(yaml), &arena, &root, &error), &error);
    return options_read(&(struct option_reader){.arena = &arena}, root, root, table, settings, &error);
}

START_TEST(each_type_is_stored)
{
    struct settings got;
    ASSERT_OK(
        read_settings("{count: 9, share: 0.25, loud: true, label: 007, path: ./a/, wait: 2ms, bytes: 2MB,"
                      " format: jsonl, fields: {b: time, a: int}, extra: [x]}",
                      &got),
        &error);
    ck_assert(got.count == 9 && got.share == 0.25 && got.loud && got.wait_ns == 2000000 &&
              got.bytes == 2000000);
    ck_assert_str_eq(got.label, "007");
    ck_assert_str_eq(got.path, "/etc/spate/a/");
    ck_assert_int_eq(got.format, 2);
    ck_assert(got.fields.count == 2 && got.fields.fields[0].type == SPATE_TIME);
    ck_assert_str_eq(got.fields.fields[1].name, "a");
    ck_assert_str_eq(spate_node_text(spate_node_at(got.extra, 0)), "x");
}
END_TEST

START_TEST(absent_keys_get_their_default_or_stay)
{
    struct settings got;
    ASSERT_OK(read_settings("{label: '', path: '-'}", &got), &error);
    ck_assert(got.count == 3 && got.bytes == 1024 && got.format == -1 && !got.extra);
    ck_assert_str_eq(got.label, "");
    ck_assert_str_eq(got.path, "-");
}
END_TEST

START_TEST(refusals_name_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"cuont: 1", "unknown key 'cuont'; did you mean 'count'?"},
        {"count: 0", "count: '0' is below the minimum of 1"},
        {"count: 10", "count: '10' is above the maximum of 9"},
        {"count: 2x", "count: '2x' is not an int"},
        {"count:", "'count' has no value"},
        {"count: [1]", "'count' takes one int, not a list"},
        {"share: nan", "share: 'nan' is not a finite number"},
        {"share: 1.5", "share: '1.5' is above the maximum of 1"},
        {"loud: maybe", "loud: 'maybe' is not true or false"},
        {"wait: 5", "wait: '5' is not a duration such as 250ms, 2s, 5m, 1h or 1d"},
        {"wait: 10us", "wait: '10us' is below the minimum of 1ms"},
        {"path: ''", "'path' is empty, but must be a path"},
        {"format: json", "format: 'json' is not a valid choice; did you mean 'jsonl'?"},
        {"fields: {a: double}", "the field 'a' has the unknown type 'double'; did you mean 'float'?"},
        {"fields: {a}", "the field 'a' needs a type, as in 'name: string'"},
        {"fields: 'a: int, a: int'", "there are two fields named 'a'"},
        {"fields: [a]", "'fields' takes a map such as {name: string, age: int}, not a list"},
        {"pin: 12x4", "pin: the value is not an int"},
        {"pin:1234: x", "the key 'pin' needs a colon and a space after it"},
    };
    struct settings got;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_int_eq(read_settings(arena_format(&arena, "label: x\n%s\n", cases[i][0]), &got),
                         ERROR_INVALID);
        ck_assert_str_eq(error.message, arena_format(&arena, "c.yaml:2: %s", cases[i][1]));
    }
    ck_assert_int_eq(read_settings("", &got), ERROR_INVALID);
    ck_assert_str_eq(error.message, "c.yaml:1: 'label' is missing. What to call it.");
    ck_assert_int_eq(read_settings("[label]", &got), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "expected a map");
}
END_TEST

START_TEST(a_file_is_read_with_paths_from_its_folder)
{
    static const char content[] = "label: x\npath: data\n";
    char *folder = realpath(scratch_folder(), NULL);
    const char *path = arena_format(&arena, "%s/c.yaml", folder);
    struct settings got = {0};
    spate_node *root;
    ck_assert_int_eq(document_read(path, &arena, &root, &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, path);
    ASSERT_OK(file_replace(path, content, strlen(content), 0600, &error), &error);
    ASSERT_OK(document_read(path, &arena, &root, &error), &error);
    ASSERT_OK(options_read(&(struct option_reader){.arena = &arena}, root, root, table, &got, &error),
              &error);
    ck_assert_str_eq(got.path, arena_format(&arena, "%s/data", folder));
    free(folder);
}
END_TEST

START_TEST(faulty_tables_are_refused)
{
    static const struct {
        spate_option rows[3];
        const char *problem;
    } cases[] = {
        {{{"a", SPATE_OPTION_INT, .offset = 1}}, "lies outside options_size"},
        {{{"a", .type = SPATE_OPTION_CHOICE}}, "lists no choices"},
        {{{"a", .type = (spate_option_type)99}}, "has an unknown type"},
        {{{"a", SPATE_OPTION_DURATION, .minimum = "1"}}, "does not suit its type"},
        {{{"a", SPATE_OPTION_INT, .fallback = "0", .minimum = "1"}}, "default that is not a valid value"},
        {{{.name = "a"}, {.name = "a"}}, "is listed twice"},
    };
    ASSERT_OK(options_check_table(table, sizeof(struct settings), &error), &error);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_int_eq(options_check_table(cases[i].rows, sizeof(int64_t), &error), ERROR_INVALID);
        ASSERT_CONTAINS(error.message, cases[i].problem);
    }
}
END_TEST

START_TEST(secrets_are_hidden_whole_cut_short_or_in_part)
{
    struct secrets secrets = {0};
    char message[128] = "xcorrect horse batteryx, correct horse b..., 'horse', 7 of 77";
    secrets_add(&secrets, "correct horse battery", "A");
    secrets_add(&secrets, "7", "B");
    secrets_add(&secrets, "", "C");
    secrets_hide(&secrets, message, sizeof message);
    ck_assert_str_eq(message, "xAx, A..., 'A', B of 77");
    secrets_fini(&secrets);
}
END_TEST

TEST_SUITE("options", each_type_is_stored, absent_keys_get_their_default_or_stay,
           refusals_name_the_line_and_the_cause, a_file_is_read_with_paths_from_its_folder,
           faulty_tables_are_refused, secrets_are_hidden_whole_cut_short_or_in_part)
