#include "operators/confidential/versions.h"

static Spate__Policies *policies_new(const char *policy, uint32_t most_fields, struct arena *arena)
{
    Spate__Policies *policies = arena_new(arena, 1, sizeof *policies);
    spate__policies__init(policies);
    policies->policy = (char *)policy;
    policies->fields = arena_new(arena, most_fields, sizeof(void *));
    return policies;
}

/* A NULL policy adds nothing. */
static void add_own_policy(Spate__Policies *policies, const char *field, const char *policy,
                           struct arena *arena)
{
    if (!policy)
        return;
    Spate__Policies__Own *own = policies->fields[policies->n_fields++] = arena_new(arena, 1, sizeof *own);
    spate__policies__own__init(own);
    own->field = (char *)field;
    own->policy = (char *)policy;
}

static char *own_policy(const Spate__Policies *policies, const char *field)
{
    for (size_t i = 0; i < policies->n_fields; i++) {
        if (strcmp(policies->fields[i]->field, field) == 0)
            return policies->fields[i]->policy;
    }
    return NULL;
}

static bool is_same(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) == 0 : one == other;
}

Spate__Policies *policies_of_file(const struct encrypt_options *options, struct arena *arena)
{
    Spate__Policies *policies = policies_new(options->policy, options->field_count, arena);
    for (uint32_t i = 0; i < options->field_count; i++)
        add_own_policy(policies, options->fields[i].seal.field, options->fields[i].policy, arena);
    return policies;
}

char *policy_for_field(const Spate__Policies *policies, const char *field)
{
    char *own = own_policy(policies, field);
    return own ? own : policies->policy;
}

bool policies_equal(const Spate__Policies *one, const Spate__Policies *other)
{
    bool is_equal = one->n_fields == other->n_fields && is_same(one->policy, other->policy);
    for (size_t i = 0; is_equal && i < one->n_fields; i++)
        is_equal = is_same(one->fields[i]->policy, own_policy(other, one->fields[i]->field));
    return is_equal;
}

Spate__Policies *policies_after(const Spate__PolicyChange *last, const Spate__Policies *file,
                                const struct encrypt_options *options, struct arena *arena)
{
    const Spate__Policies *source = is_same(file->policy, last->in_file->policy) ? last->in_force : file;
    Spate__Policies *policies = policies_new(source->policy, options->field_count, arena);
    for (uint32_t i = 0; i < options->field_count; i++) {
        const char *field = options->fields[i].seal.field;
        source = is_same(own_policy(file, field), own_policy(last->in_file, field)) ? last->in_force : file;
        add_own_policy(policies, field, own_policy(source, field), arena);
    }
    return policies;
}
