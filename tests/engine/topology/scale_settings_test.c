#include "engine/config/document.h"
#include "engine/topology/scale_edit.h"
#include "tests/support/suite.h"

static struct error error;

static int read_settings(const char *yaml, struct scale_settings *settings)
{
    struct arena arena = {0};
    spate_node *root;
    ASSERT_OK(document_parse("t.yaml", "/", string_of(yaml), &arena, &root, &error), &error);
    int status = scale_settings_read(root, settings, &error);
    arena_fini(&arena);
    return status;
}

/* The policy as "min=1 max=8 ...", or the error. `edits` is such as "max=4 out.rate=off". */
static const char *outcome_of(const char *cluster, const char *file, const char *edits)
{
    static char text[1024];
    struct scale_settings defaults, own;
    ASSERT_OK(read_settings(cluster, &defaults), &error);
    if (read_settings(file, &own))
        return error.message;
    struct scale_edit edit = {0};
    char words[256], *rest = *edits ? words : NULL;
    snprintf(words, sizeof words, "%s", edits);
    while (rest) {
        char *value = strsep(&rest, " "), *key = strsep(&value, "=");
        if (scale_edit_add(&edit, key, value, &error))
            return error.message;
    }
    struct scale_policy policy;
    if (scale_edit_apply(&edit, (struct scale_context){&defaults, 3, 64}, &own, &policy, &error))
        return error.message;
    struct scale_settings all = scale_policy_settings(&policy);
    int size = 0;
    for (enum scale_key key = SCALE_MIN; key < SCALE_KEY_COUNT; key++) {
        if (all.is_set[key])
            size += snprintf(text + size, sizeof text - (size_t)size, "%s=%s ", scale_key_name(key),
                             scale_value_text(key, all.values[key]).text);
    }
    snprintf(text + size - 1, 2, ".");
    return text;
}

struct example {
    const char *cluster, *file, *edits, *expected;
};

static void check(const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        const char *outcome = outcome_of(example->cluster, example->file, example->edits);
        ASSERT_CONTAINS(outcome, example->expected);
    }
}

START_TEST(what_is_left_out_has_built_in_defaults)
{
    static const struct example examples[] = {
        {"{}", "{}", "", "min=1 max=8 for=5s cooldown=15s target=0.7 catch_up=30s out.busy=0.8 in.busy=0.3."},
        {"{}", "out: {busy: 40%}", "", "target=0.35 catch_up=30s out.busy=0.4 in.busy=0.15."},
        {"{}", "out: {cpu: 0.8, memory: 8MiB, latency: 80ms, rate: 800, backlog: 8000}", "",
         "target=0.7 catch_up=30s out.cpu=0.8 out.memory=8MiB out.latency=80ms out.rate=800 out.backlog=8000 "
         "in.cpu=0.3 in.memory=3MiB in.latency=30ms in.rate=300 in.backlog=3000."},
        {"{}", "{out: {rate: 10}, in: {busy: 0.75}}", "",
         "target=0.95 catch_up=30s out.rate=10 in.busy=0.75."},
        {"{}", "{min: 40, target: 0.5, catch_up: 1m}", "",
         "max=64 for=5s cooldown=15s target=0.5 catch_up=1m"},
    };
    check(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(the_cluster_fills_what_the_file_leaves_out)
{
    const char *cluster =
        "{min: 4, max: 16, for: 1s, target: 0.5, out: {busy: 0.6, rate: 80}, in: {busy: 0.1}}";
    const struct example examples[] = {
        {cluster, "{}", "",
         "min=4 max=16 for=1s cooldown=15s target=0.5 catch_up=30s out.busy=0.6 out.rate=80 in.busy=0.1."},
        {cluster, "{max: 3, for: 2s}", "", "min=3 max=3 for=2s"},
        {cluster, "min: 20", "", "min=20 max=20"},
        {cluster, "out: {busy: 0.4}", "", "target=0.35 catch_up=30s out.busy=0.4 in.busy=0.15."},
        {cluster, "{}", "out.rate=off", "out.busy=0.6 in.busy=0.1."},
        {cluster, "in: {busy: 0.7}", "", "'in' (busy 0.7) must be below 'out' (busy 0.6)"},
        {cluster, "in: {busy: 0.7}", "scale=off", "out.busy=0.8 in.busy=0.7."},
        {"max: 2", "{}", "", "min=1 max=3 "},
        {"max: 1000", "{}", "", "min=1 max=64 "},
    };
    check(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(an_edit_joins_what_is_in_force)
{
    static const struct example examples[] = {
        {"{}", "{}", "out.rate=800", "out.busy=0.8 out.rate=800 in.busy=0.3 in.rate=300."},
        {"{}", "{}", "in.rate=5 out.rate=800", "out.busy=0.8 out.rate=800 in.busy=0.3 in.rate=5."},
        {"{}", "{}", "out.busy=off out.rate=800", "catch_up=30s out.rate=800 in.rate=300."},
        {"{}", "{min: 2, max: 3}", "min=5 max=6", "min=5 max=6"},
        {"{}", "{max: 3}", "max=default", "min=1 max=8"},
        {"{}", "{max: 3}", "min=5", "'min' (5) is above 'max' (3)"},
        {"{}", "{}", "out.busy=off", "'out' needs at least one threshold"},
        {"{}", "{}", "in.busy=off", "'in' needs at least one threshold"},
        {"{}", "{}", "max=1 max=2", "'max' is given twice"},
        {"{}", "{}", "scale=4", "takes 'auto' or 'off'"},
    };
    check(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const struct example examples[] = {
        {"{}", "max: 2\nout:\n  bussy: 1", "", "t.yaml:3: unknown key 'bussy'; did you mean 'busy'?"},
        {"{}", "catchup: 1s", "", "did you mean 'catch_up'?"},
        {"{}", "out: {cpu: 120%}", "", "t.yaml:1: out.cpu: '120%' is not from 0% to 100%"},
        {"{}", "out: {latency: 5}", "", "out.latency: '5'"},
        {"{}", "out: {rate: -1}", "", "below the minimum of 0"},
        {"{}", "out: {rate: [1]}", "", "'out.rate' takes one float, not a list"},
        {"{}", "out: {}", "", "a threshold is a map"},
        {"{}", "max:", "", "'max' has no value"},
        {"{}", "catch_up: 0", "", "below the minimum"},
        {"{}", "{out: {memory: 1GiB}, in: {memory: 2GiB}}", "",
         "(memory 2GiB) must be below 'out' (memory 1GiB)"},
        {"{}", "target: 0.8", "", "'target' (0.8) must lie between 'in' (busy 0.3) and 'out' (busy 0.8)"},
        {"{}", "target: 0.3", "", "must lie between"},
    };
    check(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(settings_survive_a_message)
{
    struct scale_settings settings, loaded;
    ASSERT_OK(
        read_settings("{max: 7, for: 365d, cooldown: 1ns, out: {memory: 1023, cpu: 0.123456}}", &settings),
        &error);
    struct arena arena = {0};
    Spate__ScaleSettings *described = scale_settings_describe(&settings, &arena);
    ck_assert(described->n_entries == 5 && scale_settings_load(described, &loaded));
    for (enum scale_key key = SCALE_MIN; key < SCALE_KEY_COUNT; key++)
        ck_assert(loaded.is_set[key] == settings.is_set[key] && loaded.values[key] == settings.values[key]);
    described->entries[0]->value = arena_text(&arena, "0");
    ck_assert(!scale_settings_load(described, &loaded));
    described->entries[0]->key = arena_text(&arena, "other");
    ck_assert(!scale_settings_load(described, &loaded));
    arena_fini(&arena);
}
END_TEST

TEST_SUITE("scale settings", what_is_left_out_has_built_in_defaults,
           the_cluster_fills_what_the_file_leaves_out, an_edit_joins_what_is_in_force, mistakes_are_named,
           settings_survive_a_message)
