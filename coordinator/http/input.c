/* A request's parameters, from its query or its body, checked against its endpoint's table. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "coordinator/http/internal.h"
#include "engine/base/base64.h"
#include "engine/base/suggest.h"

char *input_unescape(struct arena *arena, const char *text, size_t size)
{
    char *plain = arena_new(arena, size + 1, 1), *end = plain;
    for (size_t i = 0; i < size; i++, end++) {
        *end = text[i];
        if (text[i] != '%')
            continue;
        if (size - i < 3 || !isxdigit((unsigned char)text[i + 1]) || !isxdigit((unsigned char)text[i + 2]))
            return NULL;
        *end = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
        if (*end == '\0')
            return NULL;
        i += 2;
    }
    return plain;
}

static const struct parameter *find_parameter(const struct endpoint *endpoint, const char *name,
                                              struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct parameter *known = endpoint->parameters; known && known->name; known++) {
        if (strcmp(known->name, name) == 0)
            return known;
        suggestion_offer(&suggestion, known->name);
    }
    error_format(error, ERROR_INVALID, "unknown parameter '%.100s'", name);
    if (endpoint->parameters)
        suggestion_append(&suggestion, error);
    return NULL;
}

/* ---- The query ---- */

/* What does not read as its type stays text, for the check to refuse. */
static json_t *convert(const struct parameter *parameter, const char *text)
{
    if (parameter && parameter->type == PARAMETER_NUMBER) {
        char *end;
        errno = 0;
        long long number = strtoll(text, &end, 10);
        if (!errno && !*end)
            return json_integer(number);
    }
    if (parameter && parameter->type == PARAMETER_SWITCH) {
        if (strcmp(text, "true") == 0 || strcmp(text, "1") == 0)
            return json_true();
        if (strcmp(text, "false") == 0 || strcmp(text, "0") == 0)
            return json_false();
    }
    return json_repaired(text);
}

struct query {
    struct inquiry *inquiry;
    const char *problem; /* or NULL */
};

/* An empty value is none. */
static void take_parameter(void *context, const char *name, const char *value)
{
    struct query *query = context;
    struct inquiry *inquiry = query->inquiry;
    const char *text = value ? input_unescape(&inquiry->arena, value, strlen(value)) : "true";
    if (strcmp(inquiry->endpoint->method, "GET") != 0)
        query->problem = "this request takes its parameters in a JSON body, not in the query";
    else if (json_object_get(inquiry->input, name))
        query->problem = "the query has a parameter twice";
    else if (!text ||
             (*name && *text &&
              json_object_set_new(inquiry->input, name,
                                  convert(find_parameter(inquiry->endpoint, name, NULL), text)) != 0))
        query->problem = "the query is not properly escaped";
}

/* ---- The body ---- */

static int read_body(struct inquiry *inquiry, struct error *error)
{
    const struct buffer *body = &inquiry->exchange->body;
    json_error_t problem;
    json_decref(inquiry->input);
    inquiry->input = json_loadb(body->data, body->size, JSON_REJECT_DUPLICATES, &problem);
    if (!inquiry->input)
        return error_set(error, ERROR_INVALID, "the body is not JSON: line %d, column %d: %s", problem.line,
                         problem.column, problem.text);
    return json_is_object(inquiry->input) ? 0
                                          : error_set(error, ERROR_INVALID, "the body must be a JSON object");
}

/* ---- Checking ---- */

static bool holds_texts(json_t *collection)
{
    bool all_are = true;
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach (collection, index, item)
        all_are &= json_is_string(item);
    json_object_foreach (collection, key, item)
        all_are &= json_is_string(item);
    return all_are;
}

static int check_value(const struct parameter *parameter, json_t *value, struct error *error)
{
    const char *name = parameter->name;
    json_int_t number = json_integer_value(value);
    switch (parameter->type) {
    case PARAMETER_NUMBER:
        if (json_is_integer(value) && number >= parameter->minimum && number <= parameter->maximum)
            return 0;
        return error_set(error, ERROR_INVALID, "'%s' takes a whole number from %" PRId64 " to %" PRId64, name,
                         parameter->minimum, parameter->maximum);
    case PARAMETER_SWITCH:
        return json_is_boolean(value) ? 0 : error_set(error, ERROR_INVALID, "'%s' takes true or false", name);
    case PARAMETER_TEXT_LIST:
        return json_is_array(value) && holds_texts(value)
                   ? 0
                   : error_set(error, ERROR_INVALID, "'%s' takes an array of strings", name);
    case PARAMETER_TEXT_MAP:
        return json_is_object(value) && holds_texts(value)
                   ? 0
                   : error_set(error, ERROR_INVALID, "'%s' takes an object of strings", name);
    default:
        return json_is_string(value) ? 0 : error_set(error, ERROR_INVALID, "'%.100s' takes a string", name);
    }
}

static int check_all(const struct endpoint *endpoint, json_t *input, struct error *error)
{
    const char *name;
    json_t *value;
    json_object_foreach (input, name, value) {
        const struct parameter any = {.name = name, .type = PARAMETER_TEXT};
        const struct parameter *parameter =
            endpoint->takes_any_key ? &any : find_parameter(endpoint, name, error);
        if (!parameter || check_value(parameter, value, error))
            return ERROR_INVALID;
    }
    for (const struct parameter *known = endpoint->parameters; known && known->name; known++) {
        if (known->is_required && !json_object_get(input, known->name))
            return error_set(error, ERROR_INVALID, "this request needs '%s'", known->name);
    }
    return 0;
}

int input_read(struct inquiry *inquiry, struct error *error)
{
    struct query query = {.inquiry = inquiry};
    inquiry->input = json_object();
    exchange_visit_query(inquiry->exchange, take_parameter, &query);
    if (query.problem)
        return error_set(error, ERROR_INVALID, "%s", query.problem);
    if (inquiry->exchange->body.size > 0 && read_body(inquiry, error))
        return ERROR_INVALID;
    return check_all(inquiry->endpoint, inquiry->input, error);
}

char *input_text(const struct inquiry *inquiry, const char *name)
{
    return (char *)json_string_value(json_object_get(inquiry->input, name));
}

int64_t input_number(const struct inquiry *inquiry, const char *name, int64_t fallback)
{
    const json_t *value = json_object_get(inquiry->input, name);
    return value ? json_integer_value(value) : fallback;
}

bool input_switch(const struct inquiry *inquiry, const char *name)
{
    return json_is_true(json_object_get(inquiry->input, name));
}

int input_base64(const struct inquiry *inquiry, const char *name, struct buffer *bytes, struct error *error)
{
    const char *text = input_text(inquiry, name);
    return base64_decode(text, strlen(text), bytes)
               ? 0
               : error_set(error, ERROR_INVALID, "'%s' is not base64", name);
}
