/* SQL's patterns: % matches any run of characters, and _ any one. */
#include "engine/expr/compiler.h"
#include "engine/expr/utf8.h"

static bool has_at(spate_string text, size_t offset, spate_string part)
{
    return part.size <= text.size - offset && memcmp(text.data + offset, part.data, part.size) == 0;
}

/* Only the latest % ever needs to take more, so the time is at most the product of the two lengths. */
static bool matches(spate_string text, spate_string pattern, spate_string escape)
{
    size_t at = 0, next = 0, retry_at = 0, retry_next = SIZE_MAX;
    while (at < text.size || next < pattern.size) {
        if (next < pattern.size) {
            bool escaped = escape.size && next + escape.size < pattern.size && has_at(pattern, next, escape);
            size_t start = escaped ? next + escape.size : next;
            next = utf8_next(pattern, start);
            if (!escaped && pattern.data[start] == '%') {
                if (next == pattern.size)
                    return true;
                retry_at = at;
                retry_next = next;
                continue;
            }
            if (at == text.size)
                return false;
            if ((!escaped && pattern.data[start] == '_') ||
                (text.data[at] == pattern.data[start] &&
                 has_at(text, at, text_between(pattern, start, next)))) {
                at = utf8_next(text, at);
                continue;
            }
        }
        if (retry_next == SIZE_MAX)
            return false;
        at = retry_at = utf8_next(text, retry_at);
        next = retry_next;
    }
    return true;
}

static void like(struct call *call)
{
    give_bool(call, matches(text_argument(call, 0), text_argument(call, 1), text_argument(call, 2)));
}

/* The function that does the same as a pattern with % only at its ends, or NULL. */
static const char *plain_search(spate_string pattern, spate_string *part)
{
    bool open_start = pattern.size > 1 && pattern.data[0] == '%';
    bool open_end = pattern.size > 1 && pattern.data[pattern.size - 1] == '%';
    *part = text_between(pattern, open_start, pattern.size - open_end);
    if ((!open_start && !open_end) || memchr(part->data, '%', part->size) ||
        memchr(part->data, '_', part->size))
        return NULL;
    if (open_start && open_end)
        return "contains";
    return open_start ? "ends_with" : "starts_with";
}

struct term *build_like(struct compiler *compiler, struct term *text, struct term *pattern,
                        struct term *escape)
{
    if (!text || !pattern || !escape)
        return NULL;
    int64_t escape_length = escape->constant ? utf8_length(spate_column_string(escape->constant, 0)) : 2;
    if (escape_length > 1 && !escape->unset)
        return compile_error(compiler, "the escape of 'like' must be one character");
    if (!escape_length && term_is_known(pattern)) {
        spate_string part;
        const char *search = plain_search(spate_column_string(pattern->constant, 0), &part);
        if (search) {
            struct term *wanted = build_text(compiler, SPATE_STRING, part);
            return build_call(compiler, search, TERMS(text, wanted));
        }
    }
    return build_term(compiler, (struct method){.each_row = like}, SPATE_BOOL, TERMS(text, pattern, escape),
                      NULL);
}
