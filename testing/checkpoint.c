/* Keeps the checkpoints of the operator under test in memory, as segments that the engine writes and reads.
 * So a change that a real checkpoint would miss is missed here too. */
#include "testing/internal.h"

static void forget_slot(Spate__Segment *segment, uint32_t slot)
{
    for (size_t i = 0; segment && i < segment->n_slots; i++) {
        if (segment->slots[i] == slot)
            segment->slots[i--] = segment->slots[--segment->n_slots];
    }
}

void test_take_piece(void *context, struct snapshot_piece *piece)
{
    struct saved *saved = &((spate_test *)context)->saved;
    if (piece->offset == 0)
        saved->open_segment.size = 0;
    buffer_append(&saved->open_segment, piece->bytes.data, piece->bytes.size);
    if (!piece->saved) {
        snapshot_piece_free(piece);
        return;
    }
    buffer_fini(&piece->bytes);
    piece->bytes = saved->open_segment;
    saved->open_segment = (struct buffer){0};
    for (uint32_t i = 0; i < saved->segment_count; i++) {
        for (size_t j = 0; j < piece->saved->n_replaced_slots; j++)
            forget_slot(saved->segments[i]->saved->segment, piece->saved->replaced_slots[j]);
    }
    *ARRAY_PUSH(saved->segments, saved->segment_count) = piece;
}

void saved_fini(struct saved *saved)
{
    for (uint32_t i = 0; i < saved->segment_count; i++)
        snapshot_piece_free(saved->segments[i]);
    free(saved->segments);
    buffer_fini(&saved->open_segment);
}

static const Spate__StateShape *present_shape(const spate_test *test)
{
    return test->plan->graph->operators[member_operator_index(tested_task(test))]->shape;
}

int spate_test_checkpoint(spate_test *test)
{
    struct saved *saved = &test->saved;
    if (test_status(test) || chain_reach_barrier(test->chain, saved->barrier + 1))
        return test_status(test);
    saved->barrier++;
    saved->attempt = test->attempt;
    saved->watermark = test->watermark;
    saved->shape = *present_shape(test);
    saved->shape.layout = arena_text(&test->arena, saved->shape.layout);
    saved->shape.key = arena_text(&test->arena, saved->shape.key);
    chain_save(test->chain, (Spate__Saved)SPATE__SAVED__INIT);
    chain_commit(test->chain, saved->barrier);
    return test_status(test);
}

static void describe_checkpoint(spate_test *test, struct arena *arena, struct snapshot *snapshot)
{
    struct saved *saved = &test->saved;
    Spate__Checkpoint__Operator *described = arena_new(arena, 1, sizeof *described);
    spate__checkpoint__operator__init(described);
    described->shape = &saved->shape;
    described->watermark = saved->watermark;
    described->has_watermark = saved->watermark != INT64_MIN;
    const Spate__Saved *latest = saved->segments[saved->segment_count - 1]->saved;
    described->n_notes = latest->n_notes;
    described->notes = latest->n_notes ? &latest->notes[0]->content : NULL;

    Spate__Checkpoint *checkpoint = arena_new(arena, 1, sizeof *checkpoint);
    spate__checkpoint__init(checkpoint);
    checkpoint->n_operators = test->alone.operator_count;
    checkpoint->operators = arena_new(arena, checkpoint->n_operators, sizeof *checkpoint->operators);
    checkpoint->operators[member_operator_index(tested_task(test))] = described;
    checkpoint->segments = arena_new(arena, saved->segment_count, sizeof *checkpoint->segments);
    spate_string *contents = arena_new(arena, saved->segment_count, sizeof *contents);
    for (uint32_t i = 0; i < saved->segment_count; i++) {
        const struct snapshot_piece *piece = saved->segments[i];
        if (piece->saved->segment) {
            contents[checkpoint->n_segments] = spate_bytes(piece->bytes.data, piece->bytes.size);
            checkpoint->segments[checkpoint->n_segments++] = piece->saved->segment;
        }
    }
    *snapshot = (struct snapshot){checkpoint, contents};
}

int test_prepare(spate_test *test)
{
    const struct saved *saved = &test->saved;
    const Spate__StateShape *shape = present_shape(test);
    if (saved->barrier &&
        (strcmp(shape->key, saved->shape.key) != 0 ||
         (shape->version == saved->shape.version && strcmp(shape->layout, saved->shape.layout) != 0)))
        return test_fail(test,
                         "the key or the layout of the state has changed, so the checkpoint is refused");
    struct arena arena = {0};
    struct snapshot snapshot = {0};
    if (saved->barrier)
        describe_checkpoint(test, &arena, &snapshot);
    uint32_t count = test->alone.key_groups, *groups = arena_new(&arena, count, sizeof *groups);
    for (uint32_t group = 0; group < count; group++)
        groups[group] = group;
    if (chain_prepare(test->chain, snapshot.checkpoint) == SPATE_OK &&
        (!saved->barrier || chain_restore(test->chain, &snapshot, groups, count) == SPATE_OK))
        chain_adopt_groups(test->chain, groups, count);
    arena_fini(&arena);
    return saved->barrier ? spate_test_watermark(test, saved->watermark) : test_status(test);
}
