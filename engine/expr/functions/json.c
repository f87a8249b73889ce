/* Functions that look into JSON by a path such as $.items[0].name. */
#include "engine/data/json.h"
#include "engine/data/convert.h"
#include "engine/expr/functions/functions.h"
#include "engine/expr/utf8.h"

struct path {
    size_t count;
    struct step {
        spate_string member; /* no data for an element */
        int64_t element;
    } steps[];
};

/* Finds what the call's path leads to, without white space around it. */
static bool follow(const struct call *call, spate_string *value)
{
    const struct path *path = call->term->prepared;
    *value = text_argument(call, 0);
    for (size_t i = 0; path && i < path->count; i++) {
        const struct step *step = &path->steps[i];
        if (step->member.data ? !json_find_member(*value, step->member, value)
                              : !json_find_element(*value, (uint64_t)step->element, value))
            return false;
    }
    if (path && path->count)
        return true;
    const char *limit = value->data + value->size, *start = json_skip_space(value->data, limit);
    const char *end = json_skip_value(start, limit);
    *value = (spate_string){start, end ? (size_t)(end - start) : 0};
    return end != NULL;
}

static void json_extract(struct call *call)
{
    spate_string value;
    if (follow(call, &value))
        give_text(call, value);
    else
        give_null(call);
}

static void json_value(struct call *call)
{
    spate_string value;
    if (!follow(call, &value) || value.data[0] == 'n') {
        give_null(call);
    } else if (value.data[0] != '"') {
        give_text(call, value);
    } else if (!memchr(value.data, '\\', value.size)) {
        give_text(call, text_between(value, 1, value.size - 1));
    } else {
        struct buffer unescaped = {0};
        json_append_unescaped(&unescaped, value, false);
        give_text(call, (spate_string){unescaped.data, unescaped.size});
        buffer_fini(&unescaped);
    }
}

static void json_exists(struct call *call)
{
    spate_string value;
    give_bool(call, follow(call, &value));
}

static const char *kind_of(char first)
{
    switch (first) {
    case '{':
        return "object";
    case '[':
        return "array";
    case '"':
        return "string";
    case 't':
    case 'f':
        return "bool";
    case 'n':
        return "null";
    default:
        return "number";
    }
}

static void json_type(struct call *call)
{
    spate_string value;
    if (follow(call, &value))
        give_text(call, (spate_string){kind_of(value.data[0]), strlen(kind_of(value.data[0]))});
    else
        give_null(call);
}

static void json_array_length(struct call *call)
{
    spate_string value;
    if (!follow(call, &value) || value.data[0] != '[') {
        give_null(call);
        return;
    }
    const char *end = value.data + value.size;
    int64_t count = 0;
    for (const char *at = value.data; at < end && *at != ']'; count++) {
        at = json_skip_value(json_skip_space(at + 1, end), end);
        if (!at)
            break;
        at = json_skip_space(at, end);
    }
    give_int(call, count);
}

/* Each of these reads part of a step, and returns its end or NULL. */
static const char *read_name(const char *at, const char *plain_ends, struct step *step)
{
    bool quoted = *at == '"' || *at == '\'';
    const char *end = quoted ? strchr(at + 1, *at) : at + strcspn(at, plain_ends);
    if (!end || end == at)
        return NULL;
    step->member = (spate_string){at + quoted, (size_t)(end - at - quoted)};
    return end + quoted;
}

static const char *read_subscript(const char *at, struct step *step)
{
    spate_string digits = {at, strspn(at, "0123456789")};
    const char *end = NULL;
    if (*at == '"' || *at == '\'')
        end = read_name(at, "", step);
    else if (!parse_int(digits, &step->element))
        end = at + digits.size;
    return end && *end == ']' ? end + 1 : NULL;
}

static const struct path *read_path(struct compiler *compiler, spate_string given)
{
    static const char name_ends[] = ".[]*";
    const char *at = arena_string(&compiler->expr->arena, given.data, given.size);
    struct path *path = compiler_allocate(compiler, 1, sizeof *path + (given.size + 1) * sizeof(struct step));
    if (*at == '$')
        at++;
    else if (*at != '[' && *at != '.')
        at = read_name(at, name_ends, &path->steps[path->count++]);
    while (at && (*at == '.' || *at == '[')) {
        struct step *step = &path->steps[path->count++];
        at = *at == '.' ? read_name(at + 1, name_ends, step) : read_subscript(at + 1, step);
    }
    return at && !*at ? path : NULL;
}

static struct term *build_with_path(struct compiler *compiler, const struct function *function,
                                    struct term_list arguments)
{
    spate_string given = {"$", 1};
    struct term *instead;
    if (arguments.count > 1 && !constant_argument(compiler, function, arguments.items[1], &given, &instead))
        return instead;
    const struct path *path = read_path(compiler, given);
    if (!path)
        return compile_error(compiler, "'%.*s' is not a path such as $.items[0].name", EXCERPT(given));
    return build_term(compiler, function->method, function->result, TERMS(arguments.items[0]), path);
}

struct term *build_json_scalar(struct compiler *compiler, struct term *json)
{
    return build_term(compiler, (struct method){.each_row = json_value}, SPATE_STRING, TERMS(json), NULL);
}

const struct function json_functions[] = {
    {"json_value", "j?s", SPATE_STRING, .method.each_row = json_value, .build = build_with_path},
    {"json_extract", "js", SPATE_JSON, .method.each_row = json_extract, .build = build_with_path},
    {"json_exists", "js", SPATE_BOOL, .method.each_row = json_exists, .build = build_with_path},
    {"json_type", "j?s", SPATE_STRING, .method.each_row = json_type, .build = build_with_path},
    {"json_array_length", "j?s", SPATE_INT, .method.each_row = json_array_length, .build = build_with_path},
    {0},
};
