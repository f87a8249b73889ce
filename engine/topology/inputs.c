/* Binds an operator's inputs to the streams of earlier operators: their fields, keys and groupings. */
#include "engine/base/suggest.h"
#include "engine/config/fields.h"
#include "engine/state/key.h"
#include "engine/topology/planner.h"

/* One input while it is bound. */
struct binding {
    struct planner *planner;
    const struct declared_input *declared;
    struct plan_input *input;
    const spate_schema *stream;
    spate_schema renamed; /* the stream's fields, with the prefix */
};

static int find_stream(struct binding *binding)
{
    const struct declared_input *declared = binding->declared;
    const struct plan_operator *from = &binding->planner->operators[declared->from->index];
    struct error *error = binding->planner->error;
    struct suggestion suggestion = {.typed = declared->stream};
    for (uint32_t i = 0; i < from->stream_count; i++) {
        if (strcmp(from->streams[i].name, declared->stream) != 0) {
            suggestion_offer(&suggestion, from->streams[i].name);
            continue;
        }
        if (from->streams[i].schema.count == 0)
            return node_error(declared->node, error,
                              "'%s' emits no fields, so there is nothing to read from it",
                              declared->reference);
        binding->input->from = declared->from->index;
        binding->input->stream = i;
        binding->stream = &from->streams[i].schema;
        return 0;
    }
    node_format_error(declared->node, error, "'%s' has no stream '%s'", from->name, declared->stream);
    suggestion_append(&suggestion, error);
    return ERROR_INVALID;
}

static spate_schema with_prefix(const spate_schema *schema, const char *prefix, struct arena *arena)
{
    if (!prefix)
        return *schema;
    spate_field *fields = arena_new(arena, schema->count, sizeof *fields);
    for (uint32_t i = 0; i < schema->count; i++)
        fields[i] = (spate_field){arena_format(arena, "%s%s", prefix, schema->fields[i].name),
                                  schema->fields[i].type, schema->fields[i].seal};
    return (spate_schema){schema->count, fields};
}

/* Makes callbacks see `wanted`. `wanted_by` completes "..., which ...". */
static int project(struct binding *binding, const spate_schema *wanted, const char *wanted_by)
{
    const struct declared_input *declared = binding->declared;
    struct error *error = binding->planner->error;
    uint32_t *projection = arena_new(&binding->planner->arena, wanted->count, sizeof *projection);
    bool is_identity = wanted->count == binding->renamed.count;
    for (uint32_t i = 0; i < wanted->count; i++) {
        const spate_field *field = &wanted->fields[i];
        int found = spate_schema_find(&binding->renamed, field->name);
        if (found < 0) {
            node_format_error(declared->node, error, "'%s' has no field '%s', which %s", declared->reference,
                              field->name, wanted_by);
            fields_suggest(&binding->renamed, field->name, error);
            return ERROR_INVALID;
        }
        const spate_field *given = &binding->renamed.fields[found];
        if (!field_types_equal(given, field))
            return node_error(declared->node, error, "the field '%s' of '%s' is %s, but %s it as %s",
                              field->name, declared->reference, field_type_text(given).text, wanted_by,
                              field_type_text(field).text);
        projection[i] = (uint32_t)found;
        is_identity &= projection[i] == i;
    }
    binding->input->schema = *wanted;
    binding->input->projection = is_identity ? NULL : projection;
    return 0;
}

static const struct spate_seal *with_alternatives(const struct spate_seal *seal,
                                                  const struct spate_seal *other, struct arena *arena)
{
    for (; other; other = other->alternative) {
        const struct spate_seal *same = seal;
        while (same && strcmp(same->field, other->field) != 0)
            same = same->alternative;
        if (same)
            continue;
        struct spate_seal *added = arena_new(arena, 1, sizeof *added);
        *added = *other;
        added->alternative = seal;
        seal = added;
    }
    return seal;
}

/* Makes `schema` stand for the ciphertext of `other` too. With no `projection` their fields are in one order.
 */
static void merge_seals(spate_schema *schema, const spate_schema *other, const uint32_t *projection,
                        struct arena *arena)
{
    if (!schema_has_seals(schema))
        return;
    spate_field *fields = arena_new(arena, schema->count, sizeof *fields);
    for (uint32_t i = 0; i < schema->count; i++) {
        fields[i] = schema->fields[i];
        if (field_is_encrypted(&fields[i]))
            fields[i].seal =
                with_alternatives(fields[i].seal, other->fields[projection ? projection[i] : i].seal, arena);
    }
    schema->fields = fields;
}

static int match_first_input(struct binding *binding, spate_schema *first, const char *first_name)
{
    struct planner *planner = binding->planner;
    if (project(binding, first, arena_format(&planner->arena, "the other input '%s' has", first_name)) != 0)
        return ERROR_INVALID;
    for (uint32_t i = 0; i < binding->renamed.count; i++) {
        const char *name = binding->renamed.fields[i].name;
        if (spate_schema_find(first, name) < 0)
            return node_error(
                binding->declared->node, planner->error,
                "'%s' has the field '%s', which the other input '%s' lacks; the inputs must have "
                "the same fields",
                binding->declared->reference, name, first_name);
    }
    merge_seals(first, &binding->renamed, binding->input->projection, &planner->arena);
    return 0;
}

/* A key may name a field with or without the input's prefix. */
static int find_key_field(const struct binding *binding, const spate_node *name, uint32_t *index)
{
    struct error *error = binding->planner->error;
    if (!name->text || name->blank)
        return node_error(name, error, "'key' takes a field's name or a list of names, not %s",
                          node_kind_name(name));
    int found = spate_schema_find(&binding->renamed, name->text);
    if (found < 0)
        found = spate_schema_find(binding->stream, name->text);
    if (found >= 0) {
        *index = (uint32_t)found;
        return 0;
    }
    if (strchr(name->text, ','))
        return node_error(name, error, "put the fields of a key in a list: [%s]", name->text);
    node_format_error(name, error, "the key '%s' is not a field of '%s'", name->text,
                      binding->declared->reference);
    fields_suggest(&binding->renamed, name->text, error);
    return ERROR_INVALID;
}

static int check_keys_agree(const struct binding *binding, const spate_schema *key,
                            const spate_schema *earlier)
{
    bool agree = key->count == earlier->count;
    for (uint32_t i = 0; agree && i < key->count; i++)
        agree = field_types_equal(&key->fields[i], &earlier->fields[i]);
    if (agree)
        return 0;
    struct buffer text = {0};
    fields_append(&text, key);
    buffer_append_text(&text, ") does not pair with that of an earlier input (");
    fields_append(&text, earlier);
    node_format_error(binding->declared->spread.key, binding->planner->error, "the key of '%s' (%s)",
                      binding->declared->reference, buffer_text(&text));
    buffer_fini(&text);
    return ERROR_INVALID;
}

/* The first input with a key gives `shared` its names. */
static int bind_key(struct binding *binding, spate_schema *shared)
{
    const spate_node *node = binding->declared->spread.key;
    bool is_list = node->kind == SPATE_NODE_LIST;
    uint32_t count = is_list ? node->count : 1;
    if (count > MAX_KEY_FIELDS)
        return node_error(node, binding->planner->error, "a key has at most %d fields", MAX_KEY_FIELDS);
    uint32_t *indexes = arena_new(&binding->planner->arena, count, sizeof *indexes);
    spate_field *fields = arena_new(&binding->planner->arena, count, sizeof *fields);
    for (uint32_t i = 0; i < count; i++) {
        const spate_node *name = is_list ? node->items[i] : node;
        if (find_key_field(binding, name, &indexes[i]) != 0)
            return ERROR_INVALID;
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (indexes[earlier] == indexes[i])
                return node_error(name, binding->planner->error, "the key has '%s' twice", name->text);
        }
        fields[i] = binding->stream->fields[indexes[i]];
        fields[i].name = name->text;
        binding->input->has_encrypted_key |= field_is_encrypted(&fields[i]);
        if (field_is_encrypted(&fields[i]) && !scheme_keeps_equality(fields[i].seal->scheme))
            return node_error(name, binding->planner->error,
                              "a key cannot take '%s', which is %s; det allows that, and reveals %s",
                              name->text, field_type_text(&fields[i]).text, scheme_leakage(SCHEME_DET));
    }
    binding->input->key_count = count;
    binding->input->key = indexes;
    spate_schema key = {count, fields};
    if (shared->count == 0)
        *shared = key;
    if (check_keys_agree(binding, &key, shared) != 0)
        return ERROR_INVALID;
    merge_seals(shared, &key, NULL, &binding->planner->arena);
    return 0;
}

static enum grouping grouping_of(const struct spread *spread)
{
    if (spread->grouping != GROUPING_UNSET)
        return (enum grouping)spread->grouping;
    return spread->key ? GROUPING_KEY : GROUPING_SHUFFLE;
}

static int bind_fields(struct binding *binding, const struct declaration *declaration)
{
    struct planner *planner = binding->planner;
    const struct plan_operator *planned = &planner->operators[declaration->index];
    binding->renamed = with_prefix(binding->stream, binding->declared->prefix, &planner->arena);
    if (planned->descriptor.inputs) {
        spate_schema wanted;
        if (fields_parse(planned->descriptor.inputs, &planner->arena, &wanted, planner->error) != 0)
            return node_blame(declaration->name, planner->error);
        return project(binding, &wanted,
                       arena_format(&planner->arena, "'%s' reads", planned->descriptor.name));
    }
    if (binding->input != planned->inputs && !(planned->descriptor.flags & SPATE_SEPARATE_INPUTS))
        return match_first_input(binding, (spate_schema *)&planned->inputs[0].schema,
                                 declaration->inputs[0].reference);
    binding->input->schema = binding->renamed;
    return 0;
}

/* Only an operator that tells its inputs apart has a use for the same rows twice. */
static int check_not_repeated(const struct binding *binding, const struct plan_operator *planned)
{
    const struct plan_input *input = binding->input;
    if (planned->descriptor.flags & SPATE_SEPARATE_INPUTS)
        return 0;
    for (const struct plan_input *earlier = planned->inputs; earlier < input; earlier++) {
        if (earlier->from == input->from && earlier->stream == input->stream &&
            earlier->grouping == input->grouping)
            return node_error(binding->declared->node, binding->planner->error, "'from' lists '%s' twice",
                              binding->declared->reference);
    }
    return 0;
}

int inputs_bind(struct planner *planner, const struct declaration *declaration)
{
    struct plan_operator *planned = &planner->operators[declaration->index];
    struct plan_input *inputs = arena_new(&planner->arena, declaration->input_count, sizeof *inputs);
    planned->input_count = declaration->input_count;
    planned->inputs = inputs;
    for (uint32_t i = 0; i < declaration->input_count; i++) {
        const struct declared_input *declared = &declaration->inputs[i];
        struct binding binding = {.planner = planner, .declared = declared, .input = &inputs[i]};
        inputs[i].grouping = grouping_of(&declared->spread);
        if (find_stream(&binding) != 0 || bind_fields(&binding, declaration) != 0 ||
            (declared->spread.key && bind_key(&binding, &planned->key) != 0) ||
            check_not_repeated(&binding, planned) != 0)
            return ERROR_INVALID;
    }
    return 0;
}
