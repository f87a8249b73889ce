/* origin: moves each track so that it starts at (0, 0), which hides where it is and keeps its shape. */
#include "operators/track/coordinates.h"

struct track {
    struct geo_point start;
    bool has_started;
};

static const spate_option option_table[] = {COORDINATES_OPTIONS(0), {0}};

static int plan(spate_plan *plan, void *coordinates)
{
    if (coordinates_plan(plan, 0, "", coordinates))
        return SPATE_FAILED;
    track_plan_state(plan);
    spate_plan_state_layout(plan, "the first point of a track");
    return spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, spate_plan_input(plan, 0));
}

static int execute(spate_task *task, const spate_tuple *tuple)
{
    const struct coordinates *coordinates = spate_options(task);
    struct geo_point point;
    if (!coordinates_read(coordinates, tuple, &point))
        return coordinates_reject(coordinates, tuple);
    struct track *track = spate_state(task, sizeof *track);
    if (!track->has_started) {
        track->start = point;
        track->has_started = true;
    }
    struct geo_point moved = geo_shift_to_origin(track->start, point);

    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    for (uint32_t field = 0; field < tuple->batch->width; field++) {
        if (field == coordinates->latitude.field)
            spate_put_float(out, field, moved.latitude);
        else if (field == coordinates->longitude.field)
            spate_put_float(out, field, moved.longitude);
        else
            spate_put_copy(out, field, tuple, field);
    }
    return spate_emit(out);
}

SPATE_BOLT(origin, .summary = "Moves a track so that it starts at (0, 0)",
           .emits = "its input, with the coordinates moved", .options = option_table,
           .options_size = sizeof(struct coordinates), .plan = plan, .execute = execute);
