/* origin(stream, seq): a point of the track, moved so that the track starts at (0, 0). */
#include "engine/data/json.h"
#include "worker/node/functions/elements.h"

struct start {
    uint64_t number; /* of the first element with a position, or of the next to look at */
    struct fix fix;
    bool is_sought;
};

static enum progress find_start(struct computation *computation, struct start *start)
{
    struct element element = {.stream = &computation->call.arguments[0]};
    /* Only at first, since a read that has begun must be finished. */
    bool is_known = start->fix.has_position ||
                    (!start->is_sought && computation_recall(computation, 1, 0, start, sizeof *start));
    start->is_sought = true;
    if (is_known)
        return PROGRESS_READY;
    for (; start->number <= computation_number(computation, 1); start->number++) {
        element.number = start->number;
        enum progress progress =
            computation_element(computation, element.stream, element.number, &element.text);
        if (progress || (progress = element_fix(computation, &element, &start->fix)))
            return progress;
        if (start->fix.has_position) {
            computation_remember(computation, 1, 0, start, sizeof *start);
            break;
        }
    }
    return PROGRESS_READY;
}

/* No other field is passed on, since this is the form that a private track shows to anyone. */
static void append_point(struct buffer *text, spate_string element, struct geo_point position)
{
    static const char *const kept[] = {"ele", "time", "segment"};
    buffer_append_text(text, "{\"lat\":");
    append_float(text, position.latitude);
    buffer_append_text(text, ",\"lon\":");
    append_float(text, position.longitude);
    spate_string value;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (json_find_member(element, spate_text(kept[i]), &value))
            buffer_printf(text, ",\"%s\":%.*s", kept[i], SPATE_STRING_ARGS(value));
    buffer_append_byte(text, '}');
}

static enum progress step(struct computation *computation)
{
    struct start *start = computation->state;
    struct element element = {.stream = &computation->call.arguments[0],
                              .number = computation_number(computation, 1)};
    struct fix fix;
    enum progress progress;
    if ((progress = find_start(computation, start)) ||
        (progress = computation_element(computation, element.stream, element.number, &element.text)) ||
        (progress = element_fix(computation, &element, &fix)))
        return progress;
    append_point(&computation->answer.text, element.text,
                 fix.has_position ? geo_shift_to_origin(start->fix.position, fix.position)
                                  : (struct geo_point){NAN, NAN});
    return PROGRESS_READY;
}

const struct computation_function origin_function = {sizeof(struct start), step, NULL};
