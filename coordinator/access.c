#include "coordinator/access.h"

#include "engine/base/protobuf.h"
#include "engine/crypto/policy.h"
#include "proto/confidential.pb-c.h"

struct written_rule {
    const char *provider, *stream, *consumers, *field;
    const spate_node *min_distinct;
    int64_t least;
};

#define AT(member) .offset = offsetof(struct written_rule, member)
static const spate_option rule_keys[] = {
    {"provider", SPATE_OPTION_STRING, AT(provider), .flags = SPATE_OPTION_REQUIRED},
    {"stream", SPATE_OPTION_STRING, AT(stream)},
    {"consumers", SPATE_OPTION_STRING, AT(consumers), .flags = SPATE_OPTION_REQUIRED},
    {"min_distinct", SPATE_OPTION_NODE, AT(min_distinct)},
    {0},
};

static const spate_option distinct_keys[] = {
    {"field", SPATE_OPTION_STRING, AT(field), .flags = SPATE_OPTION_REQUIRED},
    {"k", SPATE_OPTION_INT, AT(least), .minimum = "1", .flags = SPATE_OPTION_REQUIRED},
    {0},
};

static int read_rule(const struct option_reader *reader, const spate_node *node,
                     Spate__ServerPolicy__Rule *rule, struct error *error)
{
    struct written_rule written = {0};
    if (node->kind != SPATE_NODE_MAP)
        return node_error(node, error, "a rule is a map such as {provider: clinic, consumers: doctor}");
    if (options_read(reader, node, node, rule_keys, &written, error))
        return ERROR_INVALID;
    if (written.min_distinct && written.min_distinct->kind != SPATE_NODE_MAP)
        return node_error(written.min_distinct, error,
                          "'min_distinct' takes a map such as {field: user, k: 5}");
    if (written.min_distinct &&
        options_read(reader, written.min_distinct, written.min_distinct, distinct_keys, &written, error))
        return ERROR_INVALID;
    struct buffer text = {0};
    int status = policy_normalise(written.consumers, &text, error);
    buffer_fini(&text);
    if (status)
        return node_blame(spate_node_find(node, "consumers"), error);
    spate__server_policy__rule__init(rule);
    rule->provider = (char *)written.provider;
    rule->stream = (char *)written.stream;
    rule->consumers = (char *)written.consumers;
    rule->distinct_field = (char *)written.field;
    rule->has_min_distinct = written.field != NULL;
    rule->min_distinct = (uint64_t)written.least;
    return 0;
}

int access_read(const struct option_reader *reader, const spate_node *node, struct buffer *packed,
                struct error *error)
{
    if (node_is_nothing(node))
        return 0;
    if (node->kind != SPATE_NODE_LIST || node->count > ACCESS_MAX_RULES)
        return node_error(
            node, error,
            "'access' takes a list of up to %d rules, such as {provider: clinic, consumers: doctor}",
            ACCESS_MAX_RULES);
    Spate__ServerPolicy policy = SPATE__SERVER_POLICY__INIT;
    policy.n_rules = node->count;
    policy.rules = arena_new(reader->arena, node->count, sizeof(void *));
    for (uint32_t i = 0; i < node->count; i++) {
        policy.rules[i] = arena_new(reader->arena, 1, sizeof *policy.rules[i]);
        if (read_rule(reader, node->items[i], policy.rules[i], error))
            return ERROR_INVALID;
    }
    protobuf_append(packed, &policy.base);
    return 0;
}
