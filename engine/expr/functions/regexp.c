/* Regular expressions, by PCRE2. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <inttypes.h>
#include <pcre2.h>

#include "engine/expr/functions/functions.h"
#include "engine/expr/utf8.h"

/* For one row, so that a pattern that backtracks without end fails the row rather than holds the task. */
enum {
    MAX_MATCH_STEPS = 10000000,
    MAX_MATCH_KIB = 16 << 10,
};

/* All of it lies in the expression's arena. */
struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
    uint32_t group_count;
    struct arena *arena; /* only while it is being compiled */
};

static void fail_with_code(struct call *call, int code)
{
    PCRE2_UCHAR message[EXPR_REASON_BYTES];
    pcre2_get_error_message(code, message, sizeof message);
    fail_row(call, "%s", (const char *)message);
}

static pcre2_match_data *new_match(const struct pattern *pattern)
{
    pcre2_match_data *match = pcre2_match_data_create(pattern->group_count + 1, NULL);
    if (!match)
        memory_exhausted((pattern->group_count + 1) * sizeof(PCRE2_SIZE));
    return match;
}

/* Finds the next match from `from` on. An error fails the row. The subject is checked once, at 0. */
static bool find(struct call *call, pcre2_match_data *match, size_t from, uint32_t options)
{
    const struct pattern *pattern = call->term->prepared;
    spate_string text = text_argument(call, 0);
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)(text.size ? text.data : ""), text.size, from,
                             options | (from ? PCRE2_NO_UTF_CHECK : 0), match, pattern->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        fail_with_code(call, result);
    return result >= 0;
}

/* Its data is NULL if the group took no part in the match. */
static spate_string group_of(const struct call *call, pcre2_match_data *match, size_t group)
{
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match) + 2 * group;
    return span[0] == PCRE2_UNSET ? (spate_string){0}
                                  : text_between(text_argument(call, 0), span[0], span[1]);
}

static bool has_group(struct call *call, int64_t group)
{
    const struct pattern *pattern = call->term->prepared;
    if (group >= 0 && group <= pattern->group_count)
        return true;
    fail_row(call, "the pattern has no group %" PRId64, group);
    return false;
}

static void regexp_like(struct call *call)
{
    pcre2_match_data *match = new_match(call->term->prepared);
    give_bool(call, find(call, match, 0, 0));
    pcre2_match_data_free(match);
}

static void regexp_extract(struct call *call)
{
    int64_t group = has_argument(call, 2) ? int_argument(call, 2) : 0;
    pcre2_match_data *match = new_match(call->term->prepared);
    if (has_group(call, group) && find(call, match, 0, 0) && group_of(call, match, (size_t)group).data)
        give_text(call, group_of(call, match, (size_t)group));
    else
        give_null(call);
    pcre2_match_data_free(match);
}

/* In a replacement, \0 to \9 are groups, and \\ is a backslash. */
static bool give_replacement(struct call *call, pcre2_match_data *match)
{
    spate_string text = text_argument(call, 2);
    size_t done = 0;
    for (size_t at = 0; at + 1 < text.size; at++) {
        char next = text.data[at + 1];
        if (text.data[at] != '\\' || (next != '\\' && (next < '0' || next > '9')))
            continue;
        if (!give_text(call, text_between(text, done, at + (next == '\\'))))
            return false;
        done = ++at + 1;
        if (next != '\\' && !has_group(call, next - '0'))
            return false;
        spate_string group = next == '\\' ? (spate_string){0} : group_of(call, match, (size_t)(next - '0'));
        if (group.size && !give_text(call, group))
            return false;
    }
    return give_text(call, text_between(text, done, text.size));
}

static void regexp_replace(struct call *call)
{
    spate_string text = text_argument(call, 0);
    pcre2_match_data *match = new_match(call->term->prepared);
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
    size_t done = 0;
    bool is_good = true;
    for (uint32_t options = 0; is_good && find(call, match, done, options);) {
        is_good = give_text(call, text_between(text, done, span[0])) && give_replacement(call, match);
        options = span[0] == span[1] ? PCRE2_NOTEMPTY_ATSTART : 0;
        done = span[1];
    }
    if (is_good)
        give_text(call, text_between(text, done, text.size));
    pcre2_match_data_free(match);
}

static void *allocate(size_t size, void *untyped)
{
    const struct pattern *pattern = untyped;
    return pattern->arena ? arena_new(pattern->arena, 1, size) : malloc(size);
}

static void release(void *memory, void *untyped)
{
    const struct pattern *pattern = untyped;
    if (!pattern->arena)
        free(memory);
}

static struct term *build_regexp(struct compiler *compiler, const struct function *function,
                                 struct term_list arguments)
{
    spate_string text;
    struct term *instead;
    if (!constant_argument(compiler, function, arguments.items[1], &text, &instead))
        return instead;
    struct pattern *pattern = arena_new(&compiler->expr->arena, 1, sizeof *pattern);
    pattern->arena = &compiler->expr->arena;
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, pattern);
    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre2_compile((PCRE2_SPTR)(text.size ? text.data : ""), text.size,
                                  PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C, &code, &offset,
                                  pcre2_compile_context_create(memory));
    if (!pattern->code) {
        PCRE2_UCHAR message[EXPR_REASON_BYTES];
        pcre2_get_error_message(code, message, sizeof message);
        return compile_error(compiler, "in the pattern, after %zu bytes: %s", offset, (const char *)message);
    }
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &pattern->group_count);
    pattern->limits = pcre2_match_context_create(memory);
    pcre2_set_match_limit(pattern->limits, MAX_MATCH_STEPS);
    pcre2_set_heap_limit(pattern->limits, MAX_MATCH_KIB);
    /* Some versions take a match's scratch memory from this context, on any thread. */
    pattern->arena = NULL;
    return build_term(compiler, function->method, function->result, arguments, pattern);
}

const struct function regexp_functions[] = {
    {"regexp_like", "ss", SPATE_BOOL, .method.each_row = regexp_like, .build = build_regexp},
    {"regexp_extract", "ss?i", SPATE_STRING, .method.each_row = regexp_extract, .build = build_regexp},
    {"regexp_replace", "sss", SPATE_STRING, .method.each_row = regexp_replace, .build = build_regexp},
    {0},
};
