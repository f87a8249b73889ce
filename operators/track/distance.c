/* distance: adds how far a track has come. The jump from one segment to the next does not count. */
#include "operators/track/coordinates.h"

#define DEFAULT_SEGMENT "segment"

struct distance_options {
    struct coordinates coordinates;
    const char *segment; /* NULL after planning if the track is all one */
    const char *result;
    uint32_t segment_field;
};

struct segment {
    int64_t number;
    bool is_null;
};

struct track {
    double metres;
    struct geo_point last;
    struct segment segment;
    bool has_started;
};

#define AT(member) offsetof(struct distance_options, member)

static const spate_option option_table[] = {
    COORDINATES_OPTIONS(AT(coordinates)),
    {"segment", SPATE_OPTION_STRING, AT(segment),
     .help =
         "The int field that changes where the track is interrupted; by default `segment`, if there is one."},
    {"as", SPATE_OPTION_STRING, AT(result), .fallback = "distance", .help = "The name of the new field."},
    {0},
};

static int plan(spate_plan *plan, void *target)
{
    struct distance_options *options = target;
    const spate_schema *input = spate_plan_input(plan, 0);
    if (coordinates_plan(plan, 0, "", &options->coordinates))
        return SPATE_FAILED;
    if (!options->segment && spate_schema_find(input, DEFAULT_SEGMENT) >= 0)
        options->segment = DEFAULT_SEGMENT;
    if (options->segment &&
        track_plan_field(plan, 0, "segment", options->segment, SPATE_INT, &options->segment_field))
        return SPATE_FAILED;
    if (spate_schema_find(input, options->result) >= 0)
        return spate_plan_error(plan, spate_plan_option(plan, "as"),
                                "its input has a field '%s' already; name the new one with `as`",
                                options->result);
    track_plan_state(plan);
    spate_plan_state_layout(plan, "the length and last point of a track");
    if (spate_plan_add_fields(plan, SPATE_DEFAULT_STREAM, input) ||
        spate_plan_add_field(plan, SPATE_DEFAULT_STREAM, options->result, SPATE_FLOAT,
                             spate_plan_option(plan, "as")) == SPATE_FAILED)
        return SPATE_FAILED;
    return SPATE_OK;
}

static struct segment segment_of(const struct distance_options *options, const spate_tuple *tuple)
{
    if (!options->segment || spate_is_null(tuple, options->segment_field))
        return (struct segment){.is_null = true};
    return (struct segment){.number = spate_get_int(tuple, options->segment_field)};
}

static int execute(spate_task *task, const spate_tuple *tuple)
{
    const struct distance_options *options = spate_options(task);
    struct geo_point point;
    if (!coordinates_read(&options->coordinates, tuple, &point))
        return coordinates_reject(&options->coordinates, tuple);
    struct segment segment = segment_of(options, tuple);
    struct track *track = spate_state(task, sizeof *track);
    if (track->has_started && segment.number == track->segment.number &&
        segment.is_null == track->segment.is_null)
        track->metres += geo_distance(track->last, point);
    track->last = point;
    track->segment = segment;
    track->has_started = true;

    spate_row *out = spate_row_begin(task, SPATE_DEFAULT_STREAM);
    spate_put_float(out, spate_put_tuple(out, 0, tuple), track->metres);
    return spate_emit(out);
}

SPATE_BOLT(distance, .summary = "Adds how many metres a track has covered so far",
           .emits = "its input, then `distance`", .options = option_table,
           .options_size = sizeof(struct distance_options), .plan = plan, .execute = execute);
