/* average(stream, field, n, seq): the mean of a field over the n elements from seq * n on. */
#include "engine/data/json.h"
#include "worker/node/functions/elements.h"

struct state {
    struct buffer field;
    uint64_t read_count, value_count;
    double sum;
};

static enum progress step(struct computation *computation)
{
    struct state *state = computation->state;
    const char *quoted_field = computation->call.arguments[1].text;
    uint64_t count = computation_number(computation, 2), end;
    if (__builtin_mul_overflow(computation_number(computation, 3) + 1, count, &end) || end > MAX_SEQUENCE)
        return computation_fail(computation, "average: no stream has that many elements");
    state->field.size = 0;
    json_append_unescaped(&state->field, spate_text(quoted_field), false);
    for (; state->read_count < count; state->read_count++) {
        struct element element = {.stream = &computation->call.arguments[0],
                                  .number = end - count + state->read_count};
        bool is_null;
        double value;
        enum progress progress =
            computation_element_of_range(computation, element.stream, element.number, end, &element.text);
        if (progress ||
            (progress = element_number(computation, &element, buffer_view(&state->field), &is_null, &value)))
            return progress;
        state->sum += value;
        state->value_count += !is_null;
    }
    buffer_printf(&computation->answer.text, "{%s:", quoted_field);
    append_float(&computation->answer.text,
                 state->value_count ? state->sum / (double)state->value_count : NAN);
    buffer_append_byte(&computation->answer.text, '}');
    return PROGRESS_READY;
}

static void release(struct computation *computation)
{
    struct state *state = computation->state;
    buffer_fini(&state->field);
}

const struct computation_function average_function = {sizeof(struct state), step, release};
