/* What code sees, how values cross, and how runaways end. */
#include "engine/sandbox/sandbox.h"

#include <stdio.h>

#include "engine/base/buffer.h"
#include "engine/base/clock.h"
#include "tests/support/suite.h"

static const struct sandbox_limits ample = {.cpu_ns = 60 * SECOND_NS,
                                            .wall_ns = 100 * SECOND_NS,
                                            .memory_bytes = 128 << 20,
                                            .output_bytes = 4 << 20,
                                            .fetches = 2};

struct example {
    const char *body, *outcome;
};

static struct sandbox *start(const char *body, const struct sandbox_limits *limits)
{
    char code[2048];
    snprintf(code, sizeof code, "return function(...) %s end", body);
    struct sandbox *sandbox;
    struct error error;
    ASSERT_OK(sandbox_start("f", string_of(code), limits, &sandbox, &error), &error);
    return sandbox;
}

/* The next event's text, after its kind unless it is a result. It lasts until the next call. */
static const char *await(struct sandbox *sandbox)
{
    static const char *const kinds[] = {[SANDBOX_FETCH] = "fetch: ",
                                        [SANDBOX_RESULT] = "",
                                        [SANDBOX_RAISED] = "raised: ",
                                        [SANDBOX_BROKEN] = "broken: "};
    static struct buffer outcome;
    spate_string text;
    enum sandbox_event event;
    while ((event = sandbox_step(sandbox, &text)) == SANDBOX_BUSY)
        sandbox_wait(sandbox, NEVER_NS);
    outcome.size = 0;
    buffer_printf(&outcome, "%s%.*s", kinds[event], SPATE_STRING_ARGS(text));
    return buffer_text(&outcome);
}

static const char *call(struct sandbox *sandbox, const char *arguments)
{
    sandbox_call(sandbox, string_of(arguments));
    return await(sandbox);
}

static const char *run(const char *body, const struct sandbox_limits *limits)
{
    struct sandbox *sandbox = start(body, limits);
    const char *outcome = call(sandbox, "[]");
    sandbox_free(sandbox);
    return outcome;
}

/* All in one child, which is quicker, and shows that it goes on after an error. */
static void expect_outcomes(const struct example *examples, size_t count)
{
    struct buffer code = {0};
    buffer_append_text(&code, "local examples = {");
    for (size_t i = 0; i < count; i++)
        buffer_printf(&code, "function() %s end,", examples[i].body);
    buffer_append_text(&code, "} return function(i) return examples[i]() end");
    struct sandbox *sandbox;
    struct error error;
    ASSERT_OK(sandbox_start("f", string_of(buffer_text(&code)), &ample, &sandbox, &error), &error);
    for (size_t i = 0; i < count; i++) {
        char arguments[32];
        snprintf(arguments, sizeof arguments, "[%zu]", i + 1);
        const char *outcome = call(sandbox, arguments);
        ASSERT_THAT(strcmp(outcome, examples[i].outcome) == 0, "%s gave %s", examples[i].body, outcome);
    }
    sandbox_free(sandbox);
    buffer_fini(&code);
}

static void expect_breaks(const char *const *bodies, size_t count, const struct sandbox_limits *limits,
                          const char *reason)
{
    for (size_t i = 0; i < count; i++) {
        const char *outcome = run(bodies[i], limits);
        ASSERT_THAT(strstr(outcome, "broken: f: ") && strstr(outcome, reason), "%s gave %s", bodies[i],
                    outcome);
    }
}

/* ---- Values ---- */

START_TEST(values_cross_both_ways)
{
    static const struct example examples[] = {
        {"[9223372036854775807,-9223372036854775808]", "[9223372036854775807,-9223372036854775808]"},
        {"[0.1, 2.50, 1e999, true, false]", "[0.1,2.5,null,true,false]"},
        {"[\"\\u00e9\\n\\u0000\\ud83d\\ude00\"]", "[\"é\\n\\u0000😀\"]"},
        {"[{\"b\": 1, \"ab\": {\"z\": 1, \"y\": [2]}, \"a\": 3, \"c\": null}]",
         "[{\"a\":3,\"ab\":{\"y\":[2],\"z\":1},\"b\":1}]"},
        {"[[], {}, {\"a\": null}, [null, 1]]", "[[],{},{},[null,1]]"},
        {"[1,]", "raised: the code was given something that is not JSON"},
        {"{}", "raised: the code was given something that is not JSON"},
    };
    struct sandbox *sandbox = start("return {...}", &ample);
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        ck_assert_str_eq(call(sandbox, examples[i].body), examples[i].outcome);
    sandbox_free(sandbox);

    sandbox = start("local a, b, c = ... return {math.type(a), math.type(b), math.type(c)}", &ample);
    ck_assert_str_eq(call(sandbox, "[1,1.0,9223372036854775808]"), "[\"integer\",\"float\",\"float\"]");
    sandbox_free(sandbox);
}
END_TEST

START_TEST(what_json_cannot_hold_is_an_error)
{
    static const struct example examples[] = {
        {"return", "null"},
        {"return {0/0, math.huge, -math.huge}", "[null,null,null]"},
        {"local t = {1} return {t, t}", "[[1],[1]]"},
        {"local t = {} t.a = {t} return t", "raised: JSON cannot hold a table that contains itself"},
        {"return {type}", "raised: JSON cannot hold a function"},
        {"return coroutine.create(type)", "raised: JSON cannot hold a coroutine"},
        {"return '\\xff'", "raised: JSON cannot hold a string that is not UTF-8"},
        {"return {['\\xff'] = 1}", "raised: JSON cannot hold a string that is not UTF-8"},
        {"return {1, a = 2}", "raised: JSON cannot hold a table that has both strings and integers as keys"},
        {"return {[0] = 1}",
         "raised: JSON cannot hold a key that is neither a string nor a positive integer"},
        {"local t = {} for i = 1, 1000 do t = {t} end return t",
         "raised: JSON cannot hold tables that are nested so deeply"},
        {"error('a\\n\\27\\xff')", "raised: f:1: a\\x0a\\x1b\xef\xbf\xbd"},
        {"error({})", "raised: f: a table was raised as an error"},
        {"error(setmetatable({}, {__tostring = function() return 'mine' end}))", "raised: mine"},
    };
    expect_outcomes(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(values_may_be_larger_than_the_channel)
{
    struct buffer arguments = {0};
    buffer_printf(&arguments, "[\"%*s\"]", 2 << 20, "");
    struct sandbox *sandbox = start("return {...}", &ample);
    ck_assert(strcmp(call(sandbox, buffer_text(&arguments)), buffer_text(&arguments)) == 0);
    sandbox_free(sandbox);
    buffer_fini(&arguments);
}
END_TEST

/* ---- The language ---- */

#define ABSENT(name) "raised: f:1: '" name "' is not available in the sandbox"

START_TEST(nothing_reaches_outside)
{
    static const struct example examples[] = {
        {"io.open('x')", ABSENT("io")},
        {"os.time()", ABSENT("os")},
        {"debug.traceback()", ABSENT("debug")},
        {"return package.path", ABSENT("package")},
        {"require('x')", ABSENT("require")},
        {"load('return 1')", ABSENT("load")},
        {"loadfile('x')", ABSENT("loadfile")},
        {"dofile('x')", ABSENT("dofile")},
        {"print(1)", ABSENT("print")},
        {"(''):dump()", ABSENT("string.dump")},
        {"return unknown", "null"},
    };
    expect_outcomes(examples, COUNT_OF(examples));
    struct sandbox_limits limits = ample;
    limits.fetches = 0;
    ck_assert_str_eq(run("fetch(1)", &limits), ABSENT("fetch"));
}
END_TEST

#define MIXED \
    "local t, keys = {b = 1, a = 1, ab = 1, [true] = 1, [false] = 1, [2.5] = 1, [-1] = 1, 1, 1}, {} "
#define MIXED_KEYS "[-1,1,2,2.5,\"a\",\"ab\",\"b\",false,true]"

START_TEST(results_are_repeatable)
{
    static const struct example examples[] = {
        {MIXED "for k in pairs(t) do keys[#keys + 1] = k end return keys", MIXED_KEYS},
        {MIXED "for k in next, t do keys[#keys + 1] = k t[k] = nil end return keys", MIXED_KEYS},
        {MIXED "for k in pairs(t) do keys[#keys + 1] = k t.a = nil t[true] = nil end return #keys", "7"},
        {MIXED "for k in next, t do end t.c = 1 for k in next, t do keys[#keys + 1] = k end return #keys",
         "10"},
        {"local t, last = {}, '' for i = 1, 2000 do t['k' .. i] = i end "
         "for k in pairs(t) do assert(k > last) last = k end return last",
         "\"k999\""},
        {"return next({})", "null"},
        {"for k in pairs(setmetatable({}, {__pairs = function() return ipairs({7}) end})) do return k end",
         "1"},
        {"pairs({[{}] = 1})",
         "raised: f:1: cannot go through a table that has a table as a key: such keys have no order"},
        {"return {tostring({}), tostring(type), ('%5d%%%s|%-6s|'):format(1, {}, {})}",
         "[\"table\",\"function\",\"    1%table|table |\"]"},
        {"return ('%s'):format(setmetatable({}, {__tostring = function() return 'mine' end}))", "\"mine\""},
        {"return ('%-20p'):format('')", ABSENT("%p")},
        {"return math.random()", ABSENT("math.random")},
        {"return collectgarbage('count')", ABSENT("collectgarbage(\"count\")")},
        {"local t = {3, 1, 2, 5, 4} table.sort(t) return t", "[1,2,3,4,5]"},
        {"local t = {} for i = 1, 1001 do t[i] = i end table.sort(t, function(a, b) return a % 7 < b % 7 "
         "end) "
         "for i = 2, #t do assert(t[i - 1] % 7 < t[i] % 7 or t[i - 1] + 7 == t[i]) end return #t",
         "1001"},
    };
    expect_outcomes(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(ordinary_errors_can_be_caught)
{
    static const struct example examples[] = {
        {"return {pcall(math.max, 1, 2)}", "[true,2]"},
        {"return {pcall(error, {1})}", "[false,[1]]"},
        {"return {xpcall(error, string.upper, 'a')}", "[false,\"A\"]"},
        {"return {coroutine.resume(coroutine.create(error), 'a')}", "[false,\"a\"]"},
        {"local f = coroutine.wrap(function() return {pcall(coroutine.yield, 1)} end) return {f(), f(2)}",
         "[1,[true,2]]"},
    };
    expect_outcomes(examples, COUNT_OF(examples));
}
END_TEST

START_TEST(code_must_be_text_that_returns_a_function)
{
    static const struct example examples[] = {
        {"\nreturn function(", "f:2: <name> or '...' expected near <eof>"},
        {"return 1", "but it returns number"},
        {"error('early')", "f:1: early"},
        {"fetch(1)", "'fetch' works only while the function is being called"},
        {"\033Lua", "not bytecode"},
    };
    struct error error;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        ck_assert_int_eq(sandbox_check("f", string_of(examples[i].body), &error), ERROR_INVALID);
        ASSERT_CONTAINS(error.message, examples[i].outcome);
    }
    static const char long_code[SANDBOX_MAX_CODE_BYTES + 1];
    ck_assert_int_eq(sandbox_check("f", spate_bytes(long_code, sizeof long_code), &error), ERROR_INVALID);
    ASSERT_CONTAINS(error.message, "limit of 256KiB");
    ASSERT_OK(sandbox_check("f", string_of("local get = fetch return function() end"), &error), &error);
}
END_TEST

/* ---- Limits ---- */

START_TEST(loops_pass_the_cpu_limit)
{
    static const char *const bodies[] = {
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function again() return again() end again()",
        "('a'):rep(60):find(('a*'):rep(30) .. 'b')",
        "setmetatable({}, {__gc = function() while true do end end}) collectgarbage()",
        "table.move({}, 1, 1 << 60, 2)",
        "(''):rep(1 << 60)",
        "end, (function() while true do end end)(), function()", /* while it loads */
    };
    struct sandbox_limits limits = ample;
    limits.cpu_ns = 10 * MILLISECOND_NS;
    expect_breaks(bodies, COUNT_OF(bodies), &limits, "passed its CPU limit of 10ms");
    limits = ample;
    limits.wall_ns = 20 * MILLISECOND_NS;
    expect_breaks(bodies, 1, &limits, "passed its wall time limit of 20ms");
}
END_TEST

START_TEST(hogs_pass_the_memory_limit)
{
    static const char *const bodies[] = {
        "local t = {} while true do t = {t} end",
        "pcall(string.rep, 'x', 1 << 30)",
        "pcall(string.rep, 'xxxx', math.maxinteger)",
        "pcall(function() local s = 'x' while true do s = s .. s end end)",
        "while true do pcall(table.move, setmetatable({}, {__index = rawlen}), 1, 1 << 40, 1, {}) end",
        "coroutine.resume(coroutine.create(string.rep), 'x', 1 << 30)",
        "setmetatable({}, {__gc = function() return ('x'):rep(1 << 30) end}) collectgarbage()",
        "local function deep() return 1 + deep() end pcall(deep)",
    };
    struct sandbox_limits limits = ample;
    limits.memory_bytes = 1 << 20;
    expect_breaks(bodies, COUNT_OF(bodies), &limits, "passed its memory limit of 1MiB");
    ck_assert_str_eq(run("local kept = {} for i = 1, 9000 do kept[i] = {} end "
                         "for i = 1, 50000 do local garbage = {} end return #kept",
                         &limits),
                     "9000");
}
END_TEST

#define DEEP "local function deep() string.gsub('a', 'a', deep) end "

START_TEST(recursion_passes_its_limit)
{
    static const char *const bodies[] = {
        "local function deep() local a, b, c, d, e, f, g, h, i, j, k, l return 1 + deep() end pcall(deep)",
        DEEP "deep()",
        DEEP "xpcall(deep, function() return 'fine' end)",
        DEEP "coroutine.resume(coroutine.create(deep))",
        DEEP "pcall(coroutine.wrap(deep))",
        DEEP "setmetatable({}, {__gc = deep}) collectgarbage()",
        DEEP "xpcall(error, deep)",
    };
    expect_breaks(bodies, COUNT_OF(bodies), &ample, "passed the recursion limit");
}
END_TEST

START_TEST(results_and_fetches_pass_the_output_limit)
{
    static const char *const bodies[] = {
        "return ('x'):rep(99)",
        "local t = {} for i = 1, 100 do t = {t, t} end return t",
        "return {[1 << 60] = 1}",
        "pcall(fetch, ('x'):rep(99))",
    };
    struct sandbox_limits limits = ample;
    limits.output_bytes = 100;
    expect_breaks(bodies, COUNT_OF(bodies), &limits, "passed its output limit of 100B");
    ck_assert_uint_eq(strlen(run("return ('x'):rep(98)", &limits)), 100);
}
END_TEST

/* ---- Calls ---- */

START_TEST(fetch_asks_the_parent_a_limited_number_of_times)
{
    struct sandbox *sandbox = start(
        "local got = {} for i = 1, ... do got[i] = {pcall(fetch, '/a', nil, i)} end return got", &ample);
    ck_assert_str_eq(call(sandbox, "[2]"), "fetch: [\"/a\",null,1]");
    sandbox_answer(sandbox, string_of("{\"lat\": 1.5}"));
    ck_assert_str_eq(await(sandbox), "fetch: [\"/a\",null,2]");
    sandbox_refuse(sandbox, "no route");
    ck_assert_str_eq(await(sandbox), "[[true,{\"lat\":1.5}],[false,\"no route\"]]");

    sandbox_call(sandbox, string_of("[3]"));
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(await(sandbox)[0], 'f');
        sandbox_answer(sandbox, string_of("null"));
    }
    ck_assert_str_eq(await(sandbox), "broken: f: passed its fetch limit of 2");
    sandbox_free(sandbox);
}
END_TEST

START_TEST(waiting_for_an_answer_is_not_wall_time)
{
    struct sandbox_limits limits = ample;
    limits.cpu_ns = NEVER_NS;
    int64_t began_ns = clock_steady_ns();
    struct sandbox *sandbox = start("fetch() while true do end", &limits);
    ck_assert_str_eq(call(sandbox, "[]"), "fetch: []");
    int64_t asked_ns = clock_steady_ns();
    spate_string text;
    while (clock_steady_ns() - asked_ns <= asked_ns - began_ns) {
        ck_assert_int_eq(sandbox_step(sandbox, &text), SANDBOX_BUSY);
        ck_assert_int_eq(sandbox_deadline_ns(sandbox), NEVER_NS);
        sandbox_wait(sandbox, MILLISECOND_NS);
    }
    sandbox_answer(sandbox, string_of("1"));
    ck_assert_int_eq(sandbox_step(sandbox, &text), SANDBOX_BUSY);
    ck_assert_int_gt(sandbox_deadline_ns(sandbox), asked_ns + limits.wall_ns);
    sandbox_free(sandbox);
}
END_TEST

START_TEST(queued_calls_end_in_order_up_to_the_one_that_breaks)
{
    struct sandbox_limits limits = ample;
    limits.fetches = 0;
    struct sandbox *sandbox = start("return ('\\xff'):rep(...)", &limits);
    static const char *const calls[] = {"[1]", "[]", "[2]", "[1000000000]", "[3]"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        sandbox_queue(sandbox, string_of(calls[i]), SANDBOX_MAY_HOLD | SANDBOX_BYTES);
    ck_assert_str_eq(await(sandbox), "\"\\udcff\"");
    ck_assert_ptr_nonnull(strstr(await(sandbox), "raised: f:1: bad argument"));
    ck_assert_str_eq(await(sandbox), "\"\\udcff\\udcff\"");
    ck_assert_str_eq(await(sandbox), "broken: f: passed its memory limit of 128MiB");
    ck_assert(!sandbox_may_have_lost_results(sandbox));
    sandbox_free(sandbox);
}
END_TEST

TEST_SUITE("sandbox", values_cross_both_ways, what_json_cannot_hold_is_an_error,
           values_may_be_larger_than_the_channel, nothing_reaches_outside, results_are_repeatable,
           ordinary_errors_can_be_caught, code_must_be_text_that_returns_a_function, loops_pass_the_cpu_limit,
           hogs_pass_the_memory_limit, recursion_passes_its_limit, results_and_fetches_pass_the_output_limit,
           fetch_asks_the_parent_a_limited_number_of_times, waiting_for_an_answer_is_not_wall_time,
           queued_calls_end_in_order_up_to_the_one_that_breaks)
