#include "operators/confidential/encrypt_options.h"

#include "engine/base/member_name.h"
#include "engine/config/fields.h"
#include "engine/crypto/cipher.h"
#include "engine/crypto/policy.h"
#include "engine/topology/sealing.h"

enum {
    DEFAULT_DECIMALS = 6
};

#define AT(member) offsetof(struct encrypt_options, member)

const spate_option encrypt_option_table[] = {
    {"key", SPATE_OPTION_PATH, AT(key_path), .flags = SPATE_OPTION_REQUIRED,
     .help = "The provider's key file. It is read on the worker, and never shipped."},
    {"authority", SPATE_OPTION_PATH, AT(authority_path), .flags = SPATE_OPTION_REQUIRED,
     .help = "The authority.pub of whoever issues the consumers' keys."},
    {"policy", SPATE_OPTION_STRING, AT(policy), .flags = SPATE_OPTION_REQUIRED,
     .help = "The attributes that a consumer needs, as in doctor or (nurse and icu)."},
    {"fields", SPATE_OPTION_NODE, AT(fields_node), .flags = SPATE_OPTION_REQUIRED,
     .choices = "{name: scheme or {scheme, policy, domain, secret, decimals}}",
     .help = "The fields to encrypt, each under rnd, det, ope, hom or paillier."},
    {"clear", SPATE_OPTION_NODE, AT(clear_node), .choices = "[name]",
     .help = "The fields that leave unencrypted. Every field is listed here or in `fields`."},
    {"stream", SPATE_OPTION_STRING, AT(stream),
     .help = "The name that policies know these rows by; by default the operator's."},
    {"require", SPATE_OPTION_NODE, AT(require_node), .choices = "{objective: {value: preference}}",
     .help = "Where the ciphertext may go, as under an operator's `place`."},
    {0},
};

struct field_settings {
    int scheme;
    const char *policy, *domain, *secret_path;
    int64_t decimals;
};

static const spate_option field_table[] = {
    {"scheme", SPATE_OPTION_CHOICE, offsetof(struct field_settings, scheme), .choices = SCHEME_CHOICES,
     .flags = SPATE_OPTION_REQUIRED},
    {"policy", SPATE_OPTION_STRING, .offset = offsetof(struct field_settings, policy)},
    {"domain", SPATE_OPTION_STRING, .offset = offsetof(struct field_settings, domain)},
    {"secret", SPATE_OPTION_PATH, .offset = offsetof(struct field_settings, secret_path)},
    {"decimals", SPATE_OPTION_INT, offsetof(struct field_settings, decimals), .minimum = "0",
     .maximum = "12"},
    {0},
};
_Static_assert(CIPHER_MAX_DECIMALS == 12, "the table states this limit");

static int normalise(spate_plan *plan, const spate_node *where, const char **policy)
{
    if (where->unresolved)
        return SPATE_OK;
    struct buffer text = {0};
    struct error error;
    int status = policy_normalise(*policy, &text, &error)
                     ? spate_plan_error(plan, where, "policy: %s", error.message)
                     : SPATE_OK;
    *policy = memcpy(spate_plan_alloc(plan, text.size + 1), buffer_text(&text), text.size);
    buffer_fini(&text);
    return status;
}

static int find_field(spate_plan *plan, const spate_node *name, const char *option)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    if (!spate_node_text(name))
        return spate_plan_error(plan, name, "'%s' must be a list of field names", option);
    int index = spate_schema_find(input, spate_node_text(name));
    if (index >= 0)
        return index;
    struct error error;
    error_format(&error, ERROR_INVALID, "unknown field '%s' in '%s'", spate_node_text(name), option);
    fields_suggest(input, spate_node_text(name), &error);
    return spate_plan_error(plan, name, "%s", error.message);
}

static int read_settings(spate_plan *plan, const spate_node *node, struct field_settings *settings)
{
    if (spate_node_kind_of(node) == SPATE_NODE_MAP) {
        if (spate_plan_read_options(plan, node, field_table, settings))
            return SPATE_FAILED;
        return settings->policy ? normalise(plan, spate_node_find(node, "policy"), &settings->policy)
                                : SPATE_OK;
    }
    const char *text = spate_node_text(node);
    enum scheme scheme;
    if (text && scheme_from_name(text, &scheme)) {
        settings->scheme = (int)scheme;
        return SPATE_OK;
    }
    return spate_plan_error(plan, node, "a field's scheme is rnd, det, ope, hom or paillier, not '%s'",
                            text ? text : "a list");
}

static int check_settings(spate_plan *plan, const spate_node *node, const spate_field *field,
                          const struct field_settings *settings, bool has_decimals)
{
    enum scheme scheme = (enum scheme)settings->scheme;
    if (!scheme_takes(scheme, field->type))
        return spate_plan_error(plan, node, "%s takes %s, but '%s' is %s", scheme_name(scheme),
                                scheme_adds(scheme) ? "an int or a float" : "a number, a time or a bool",
                                field->name, spate_type_name(field->type));
    if (has_decimals && !(scheme_adds(scheme) && field->type == SPATE_FLOAT))
        return spate_plan_error(plan, node, "'decimals' is for a float under hom or paillier");
    if ((settings->domain || settings->secret_path) && scheme != SCHEME_DET && scheme != SCHEME_OPE)
        return spate_plan_error(plan, node,
                                "'domain' and 'secret' let values be compared, so they are for det and ope");
    if (plan_is_time_field(plan, field->name))
        return spate_plan_error(plan, node,
                                "'%s' gives rows their event time, which workers see; list it under 'clear', "
                                "or take event time from another field",
                                field->name);
    return SPATE_OK;
}

static int plan_field(spate_plan *plan, const struct encrypt_options *options, uint32_t position)
{
    const spate_node *node = spate_node_at(options->fields_node, position);
    int index = find_field(plan, spate_node_key_at(options->fields_node, position), "fields");
    struct field_settings settings = {0};
    if (index < 0 || read_settings(plan, node, &settings))
        return SPATE_FAILED;
    const spate_field *field = &spate_plan_input(plan, 0)->fields[index];
    bool has_decimals = spate_node_kind_of(node) == SPATE_NODE_MAP && spate_node_find(node, "decimals");
    if (check_settings(plan, node, field, &settings, has_decimals))
        return SPATE_FAILED;
    if (!has_decimals && field->type == SPATE_FLOAT && scheme_adds((enum scheme)settings.scheme))
        settings.decimals = DEFAULT_DECIMALS;
    if (settings.secret_path)
        spate_plan_path(plan, settings.secret_path, SPATE_PATH_READ);
    options->fields[position] =
        (struct protected_field){.index = (uint32_t)index,
                                 .seal = {.scheme = (enum scheme)settings.scheme,
                                          .type = field->type,
                                          .decimals = (uint32_t)settings.decimals,
                                          .field = field->name,
                                          .domain = settings.domain ? settings.domain : field->name,
                                          .key_path = settings.secret_path ? NULL : options->key_path},
                                 .policy = settings.policy,
                                 .secret_path = settings.secret_path};
    return SPATE_OK;
}

static int mark_clear_fields(spate_plan *plan, const spate_node *clear, const spate_field *outputs,
                             bool *is_clear)
{
    bool is_list = clear && spate_node_kind_of(clear) == SPATE_NODE_LIST;
    for (uint32_t i = 0; i < (is_list ? spate_node_count(clear) : clear != NULL); i++) {
        const spate_node *name = is_list ? spate_node_at(clear, i) : clear;
        int index = find_field(plan, name, "clear");
        if (index < 0)
            return SPATE_FAILED;
        if (outputs[index].seal)
            return spate_plan_error(plan, name, "'%s' is in both 'fields' and 'clear'", outputs[index].name);
        is_clear[index] = true;
    }
    return SPATE_OK;
}

static int plan_outputs(spate_plan *plan, const struct encrypt_options *options)
{
    const spate_schema *input = spate_plan_input(plan, 0);
    spate_field *outputs = spate_plan_alloc(plan, input->count * sizeof *outputs);
    bool *is_clear = spate_plan_alloc(plan, input->count);
    for (uint32_t i = 0; i < input->count; i++) {
        outputs[i] = input->fields[i];
        if (outputs[i].seal)
            return spate_plan_error(
                plan, NULL, "its input is sealed already, as '%s' shows; decrypt it first", outputs[i].name);
    }
    for (const struct protected_field *field = options->fields;
         field < options->fields + options->field_count; field++)
        outputs[field->index] = (spate_field){field->seal.field, SPATE_BYTES, &field->seal};
    if (mark_clear_fields(plan, options->clear_node, outputs, is_clear))
        return SPATE_FAILED;
    for (uint32_t i = 0; i < input->count; i++) {
        if (!outputs[i].seal && !is_clear[i])
            return spate_plan_error(plan, options->fields_node,
                                    "'%s' is in neither 'fields' nor 'clear'; give it a scheme, or list it "
                                    "under 'clear' to send it unencrypted",
                                    outputs[i].name);
    }
    if (spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, &(spate_schema){input->count, outputs}))
        return SPATE_FAILED;
    return plan_add_field(plan, SPATE_DEFAULT_STREAM, (spate_field){ORIGIN_FIELD, SPATE_INT, &origin_seal},
                          NULL);
}

int encrypt_plan(spate_plan *plan, void *untyped)
{
    struct encrypt_options *options = untyped;
    if (!options->stream)
        options->stream = plan_operator_name(plan);
    else if (member_name_check(options->stream, NULL) != 0)
        return spate_plan_error(plan, spate_plan_option(plan, "stream"),
                                "a stream's name has 1 to %d letters, digits, '_', '-', '.' or '@'",
                                MEMBER_NAME_BYTES - 1);
    if (normalise(plan, spate_plan_option(plan, "policy"), &options->policy))
        return SPATE_FAILED;
    if (spate_node_kind_of(options->fields_node) != SPATE_NODE_MAP ||
        spate_node_count(options->fields_node) == 0)
        return spate_plan_error(plan, options->fields_node,
                                "'fields' gives fields their schemes, as in {name: rnd, ward: det}");
    options->field_count = spate_node_count(options->fields_node);
    options->fields = spate_plan_alloc(plan, options->field_count * sizeof *options->fields);
    for (uint32_t i = 0; i < options->field_count; i++) {
        if (plan_field(plan, options, i))
            return SPATE_FAILED;
    }
    spate_plan_path(plan, options->key_path, SPATE_PATH_READ);
    spate_plan_path(plan, options->authority_path, SPATE_PATH_READ);
    spate_plan_shared_paths(plan);
    return plan_outputs(plan, options);
}
