#include "coordinator/history/point.h"

#include <math.h>

static double number_of(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static double rounded(double value)
{
    return round(value * 1000) / 1000;
}

/* The tasks' mean load, their rates together, and the worst of their latencies. */
static json_t *summarise(const json_t *described)
{
    const json_t *tasks = json_object_get(described, "tasks"), *task;
    double busy = 0, rate = 0, latency_ms = 0;
    size_t index;
    json_array_foreach (tasks, index, task) {
        busy += number_of(task, "busy") / (double)json_array_size(tasks);
        rate += number_of(task, "rate");
        latency_ms = fmax(latency_ms, number_of(task, "latency_ms"));
    }
    return json_pack("{sO? sf sf sf sO?}", "parallelism", json_object_get(described, "parallelism"), "busy",
                     rounded(busy), "rate", rounded(rate), "latency_ms", latency_ms, "backlog",
                     json_object_get(described, "backlog"));
}

json_t *point_of_frame(const json_t *frame)
{
    const json_t *status = json_object_get(frame, "status"), *summary = json_object_get(status, "summary");
    json_t *operators = json_object(), *described;
    const char *name;
    json_object_foreach (json_object_get(status, "operators"), name, described)
        json_object_set_new(operators, name, summarise(described));
    return json_pack("{sO sf sf so}", "time_ms", json_object_get(frame, "time_ms"), "rate_in",
                     number_of(summary, "rate_in"), "rate_out", number_of(summary, "rate_out"), "operators",
                     operators);
}
