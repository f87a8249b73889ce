/* The table of endpoints and the OpenAPI description say the same. */
#include <ctype.h>

#include "coordinator/http/embedded.h"
#include "coordinator/http/internal.h"
#include "tests/support/suite.h"

static const char *const TYPE_NAMES[] = {
    [PARAMETER_TEXT] = "string",     [PARAMETER_NUMBER] = "integer",  [PARAMETER_SWITCH] = "boolean",
    [PARAMETER_TEXT_LIST] = "array", [PARAMETER_TEXT_MAP] = "object",
};

static json_t *load_description(void)
{
    const struct embedded_file *file = embedded_openapi();
    json_error_t problem;
    json_t *description = json_loadb((const char *)file->bytes, file->size, JSON_REJECT_DUPLICATES, &problem);
    ck_assert_msg(description, "line %d: %s", problem.line, problem.text);
    return description;
}

static json_t *find_operation(const json_t *description, const struct endpoint *endpoint)
{
    char method[8] = {0};
    for (size_t i = 0; endpoint->method[i]; i++)
        method[i] = (char)tolower(endpoint->method[i]);
    json_t *operation =
        json_object_get(json_object_get(json_object_get(description, "paths"), endpoint->path), method);
    ck_assert_msg(operation, "%s %s is not described", endpoint->method, endpoint->path);
    return operation;
}

/* The query's parameters or the body, as the schema of an object. */
static json_t *input_schema(json_t *operation, bool is_query)
{
    json_t *schema, *parameter, *properties = json_object();
    size_t index;
    json_array_foreach (json_object_get(operation, "parameters"), index, parameter) {
        const char *name = json_string_value(json_object_get(parameter, "name"));
        if (name)
            json_object_set(properties, name, json_object_get(parameter, "schema"));
    }
    if (json_unpack(operation, "{s{s{s{sO}}}}", "requestBody", "content", "application/json", "schema",
                    &schema)) {
        ck_assert(is_query || json_object_size(properties) == 0);
        return json_pack("{so}", "properties", properties);
    }
    ck_assert(!is_query && json_object_size(properties) == 0);
    json_decref(properties);
    return schema;
}

static bool lists(const json_t *names, const char *name)
{
    size_t index;
    const json_t *listed;
    json_array_foreach (names, index, listed) {
        if (strcmp(json_string_value(listed), name) == 0)
            return true;
    }
    return false;
}

static void compare_parameter(const struct endpoint *endpoint, const struct parameter *parameter,
                              const json_t *input)
{
    json_t *schema = json_object_get(json_object_get(input, "properties"), parameter->name);
    const char *type;
    json_int_t minimum = 0, maximum = parameter->type == PARAMETER_NUMBER ? INT64_MAX : 0;
    bool agrees =
        json_unpack(schema, "{ss s?I s?I}", "type", &type, "minimum", &minimum, "maximum", &maximum) == 0 &&
        strcmp(type, TYPE_NAMES[parameter->type]) == 0 && minimum == parameter->minimum &&
        maximum == parameter->maximum &&
        lists(json_object_get(input, "required"), parameter->name) == parameter->is_required;
    ck_assert_msg(agrees, "'%s' of %s is described otherwise", parameter->name, endpoint->path);
}

START_TEST(every_endpoint_is_described_with_its_parameters)
{
    json_t *description = load_description();
    for (const struct endpoint *endpoint = endpoints; endpoint->method; endpoint++) {
        json_t *operation = find_operation(description, endpoint);
        json_t *input = input_schema(operation, strcmp(endpoint->method, "GET") == 0);
        size_t count = 0;
        for (; endpoint->parameters && endpoint->parameters[count].name; count++)
            compare_parameter(endpoint, &endpoint->parameters[count], input);
        ck_assert_msg(json_object_size(json_object_get(input, "properties")) == count,
                      "%s is described with parameters that it does not take", endpoint->path);
        ck_assert(json_is_object(json_object_get(input, "additionalProperties")) == endpoint->takes_any_key);
        ck_assert(json_is_array(json_object_get(operation, "security")) == endpoint->is_public);
        json_decref(input);
    }
    json_decref(description);
}
END_TEST

START_TEST(nothing_else_is_described)
{
    json_t *description = load_description(), *methods;
    const char *path;
    size_t described = 0, served = 0;
    json_object_foreach (json_object_get(description, "paths"), path, methods)
        described += json_object_size(methods);
    while (endpoints[served].method)
        served++;
    ck_assert_uint_eq(described, served);
    json_decref(description);
}
END_TEST

START_TEST(names_in_a_path_are_unescaped_one_by_one)
{
    struct inquiry inquiry = {0};
    struct buffer allowed = {0};
    ck_assert(
        endpoints_match(&inquiry, "POST", "/api/v1/topologies/a%20b%2Fc/operators/%c3%a9+/set", &allowed));
    ck_assert(inquiry.endpoint->handle == serve_set);
    ck_assert_str_eq(inquiry.names[0], "a b/c");
    ck_assert_str_eq(inquiry.names[1], "é+");

    static const char *const strangers[] = {"/api/v1/topologies/",      "/api/v1/topologies/a%00b",
                                            "/api/v1/topologies/a%2",   "/api/v1/topologies/a%zz",
                                            "/api/v1/topologies//logs", "/api/v1/topologies/a/logs/",
                                            "/api/v1/worker",           ""};
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        ck_assert_msg(!endpoints_match(&inquiry, "GET", strangers[i], &allowed), "%s", strangers[i]);
    ck_assert_uint_eq(allowed.size, 0);

    ck_assert(!endpoints_match(&inquiry, "PUT", "/api/v1/topologies", &allowed));
    ck_assert_str_eq(buffer_text(&allowed), "GET, POST");
    buffer_fini(&allowed);
    arena_fini(&inquiry.arena);
}
END_TEST

TEST_SUITE("http endpoints", every_endpoint_is_described_with_its_parameters, nothing_else_is_described,
           names_in_a_path_are_unescaped_one_by_one)
