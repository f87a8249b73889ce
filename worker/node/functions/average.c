/* average(stream, field, n, seq): the mean of a field over the n elements from seq * n on. */
#include "engine/data/json.h"
#include "worker/node/functions/elements.h"

struct state {
    struct buffer field;
    uint64_t read_count, value_count;
    double sum;
};

static enum progress step(struct job *job)
{
    struct state *state = job->state;
    const char *quoted_field = job->call.arguments[1].text;
    uint64_t count = job_number(job, 2), end;
    if (__builtin_mul_overflow(job_number(job, 3) + 1, count, &end) || end > MAX_SEQUENCE)
        return job_fail(job, "average: no stream has that many elements");
    state->field.size = 0;
    json_append_unescaped(&state->field, spate_text(quoted_field), false);
    for (; state->read_count < count; state->read_count++) {
        struct element element = {.stream = &job->call.arguments[0], .number = end - count + state->read_count};
        bool is_null;
        double value;
        enum progress progress = job_element_of_range(job, element.stream, element.number, end, &element.text);
        if (progress || (progress = element_number(job, &element, buffer_view(&state->field), &is_null, &value)))
            return progress;
        state->sum += value;
        state->value_count += !is_null;
    }
    buffer_printf(&job->answer.text, "{%s:", quoted_field);
    append_float(&job->answer.text, state->value_count ? state->sum / (double)state->value_count : NAN);
    buffer_append_byte(&job->answer.text, '}');
    return PROGRESS_READY;
}

static void release(struct job *job)
{
    struct state *state = job->state;
    buffer_fini(&state->field);
}

const struct job_function average_function = {sizeof(struct state), step, release};
