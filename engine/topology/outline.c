/* Describes an operator for those who watch it run: its inputs, its fields, and whether they may see its
 * rows. */
#include "engine/crypto/seal.h"
#include "engine/topology/planner.h"

bool operator_is_sink(const struct plan_operator *planned)
{
    return planned->input_count > 0 && planned->stream_count == 2 &&
           planned->streams[SPATE_DEFAULT_STREAM].schema.count == 0;
}

static void describe_inputs(struct planner *planner, const struct plan_operator *planned,
                            Spate__Graph__Operator *described)
{
    described->n_inputs = planned->input_count;
    described->inputs = arena_new(&planner->arena, planned->input_count, sizeof *described->inputs);
    for (uint32_t i = 0; i < planned->input_count; i++) {
        const struct plan_input *input = &planned->inputs[i];
        Spate__Graph__Input *told = described->inputs[i] = arena_new(&planner->arena, 1, sizeof *told);
        spate__graph__input__init(told);
        told->from_operator = input->from;
        told->stream = input->stream;
        told->stream_name = (char *)planner->operators[input->from].streams[input->stream].name;
        told->grouping = (char *)grouping_name(input->grouping);
    }
}

static void describe_fields(struct arena *arena, const spate_schema *schema,
                            Spate__Graph__Operator *described)
{
    described->n_fields = schema->count;
    described->fields = arena_new(arena, schema->count, sizeof *described->fields);
    for (uint32_t i = 0; i < schema->count; i++) {
        const spate_field *field = &schema->fields[i];
        Spate__Graph__Field *told = described->fields[i] = arena_new(arena, 1, sizeof *told);
        spate__graph__field__init(told);
        told->name = (char *)field->name;
        if (field_is_encrypted(field)) {
            told->type = (char *)spate_type_name(field->seal->type);
            told->scheme = (char *)scheme_name(field->seal->scheme);
        } else {
            told->type = arena_text(arena, field_type_text(field).text);
        }
    }
}

/* Being an `encrypt` is not enough: a later one may seal what this one leaves in the clear. */
static bool has_unprotected_reader(const struct planner *planner, uint32_t index)
{
    for (uint32_t i = index + 1; i < planner->plan.operator_count; i++) {
        const struct plan_operator *reader = &planner->operators[i];
        for (uint32_t input = 0; !reader->is_protected && input < reader->input_count; input++) {
            if (reader->inputs[input].from == index)
                return true;
        }
    }
    return false;
}

void outline_describe(struct planner *planner, const struct declaration *declaration,
                      Spate__Graph__Operator *described)
{
    const struct plan_operator *planned = &planner->operators[declaration->index];
    described->has_is_sink = described->is_sink = operator_is_sink(planned);
    describe_inputs(planner, planned, described);
    describe_fields(&planner->arena,
                    described->is_sink ? &planned->inputs[0].schema
                                       : &planned->streams[SPATE_DEFAULT_STREAM].schema,
                    described);
    described->has_emits_openly = described->emits_openly =
        planned->is_protected && has_unprotected_reader(planner, declaration->index);
    const spate_node *accept =
        strcmp(declaration->use, "decrypt") == 0 ? spate_node_find(declaration->with, "accept") : NULL;
    if (accept && accept->text)
        described->accept = arena_text(&planner->arena, accept->pattern ? accept->pattern : accept->text);
}
