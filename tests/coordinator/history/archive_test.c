#include "coordinator/history/archive.h"

#include <sys/stat.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "tests/support/suite.h"

#define SMALL_LIMITS ((struct archive_limits){{{1, 4}, {3, 12}, {6, 30}}, 1 << 20})
#define EVERYTHING ((struct archive_range){0, INT64_MAX, 2000})

static struct archive *archive;
static struct error error;
static char listing[1024];

static void add(uint64_t topology, int64_t time_ms, json_t *status)
{
    json_t *frame = json_pack("{sI so s[]}", "time_ms", (json_int_t)time_ms, "status", status, "workers");
    ASSERT_OK(archive_add(archive, topology, frame, &error), &error);
    json_decref(frame);
}

static void add_seconds(uint64_t topology, int64_t first, int64_t last)
{
    for (int64_t second = first; second <= last; second++)
        add(topology, second * 1000, json_object());
}

static json_t *parsed(struct buffer *text)
{
    json_t *value = json_loads(buffer_text(text), 0, NULL);
    ck_assert(value || text->size == 0);
    buffer_fini(text);
    return value;
}

static json_t *points_of(uint64_t topology, struct archive_range range)
{
    struct buffer text = {0};
    ASSERT_OK(archive_read_points(archive, topology, range, &text, &error), &error);
    return parsed(&text);
}

static const char *seconds_of(uint64_t topology, struct archive_range range)
{
    json_t *answer = points_of(topology, range), *point;
    size_t index, size = 0;
    listing[0] = '\0';
    json_array_foreach (json_object_get(answer, "points"), index, point)
        size += (size_t)snprintf(listing + size, sizeof listing - size, "%s%g", index ? " " : "",
                                 json_number_value(json_object_get(point, "time_ms")) / 1000);
    json_decref(answer);
    return listing;
}

/* 0 if there is none. */
static int64_t frame_time(uint64_t topology, int64_t at_ms)
{
    struct buffer text = {0};
    ASSERT_OK(archive_read_frame(archive, topology, at_ms, &text, &error), &error);
    json_t *frame = parsed(&text);
    int64_t time_ms = json_integer_value(json_object_get(frame, "time_ms"));
    json_decref(frame);
    return time_ms;
}

START_TEST(frames_are_thinned_with_age_and_across_a_restart)
{
    char *path = string_format("%s/history.db", scratch_folder());
    ASSERT_OK(archive_new(path, SMALL_LIMITS, &archive, &error), &error);
    add_seconds(1, 1, 20);
    add_seconds(2, 1, 2);
    archive_free(archive);
    ASSERT_OK(archive_new(path, SMALL_LIMITS, &archive, &error), &error);
    add_seconds(1, 21, 50);
    ck_assert_str_eq(seconds_of(1, EVERYTHING), "25 31 37 40 43 46 47 48 49 50");
    ck_assert_str_eq(seconds_of(2, EVERYTHING), "1 2");
    ck_assert_int_eq(frame_time(1, 36999), 31000);
    ck_assert_int_eq(frame_time(1, 37000), 37000);
    ck_assert_int_eq(frame_time(1, 24999), 0);
    archive_free(archive);
    free(path);
}
END_TEST

START_TEST(a_range_gives_at_most_so_many_points_and_ends_with_its_latest)
{
    ASSERT_OK(archive_new(NULL, ARCHIVE_DEFAULT_LIMITS, &archive, &error), &error);
    add_seconds(1, 1, 100);
    ck_assert_str_eq(seconds_of(1, (struct archive_range){0, INT64_MAX, 4}), "25 50 75 100");
    ck_assert_str_eq(seconds_of(1, (struct archive_range){0, INT64_MAX, 1}), "100");
    ck_assert_str_eq(seconds_of(1, (struct archive_range){7000, 9000, 300}), "7 8 9");
    ck_assert_str_eq(seconds_of(1, (struct archive_range){9000, 7000, 300}), "");
    ck_assert_str_eq(seconds_of(1, (struct archive_range){INT64_MAX, INT64_MAX, 1}), "");
    ck_assert_str_eq(seconds_of(2, EVERYTHING), "");
    archive_free(archive);
}
END_TEST

START_TEST(a_clock_that_goes_back_loses_no_frame)
{
    ASSERT_OK(archive_new(NULL, SMALL_LIMITS, &archive, &error), &error);
    add_seconds(1, 9, 9);
    add_seconds(1, 2, 3);
    ck_assert_str_eq(seconds_of(1, EVERYTHING), "9 9.001 9.002");
    ck_assert_int_eq(frame_time(1, INT64_MAX), 9002);
    archive_free(archive);
}
END_TEST

START_TEST(a_point_sums_up_the_tasks)
{
    ASSERT_OK(archive_new(NULL, SMALL_LIMITS, &archive, &error), &error);
    add(1, 5,
        json_loads(
            "{\"summary\": {\"rate_in\": 7, \"rate_out\": 2}, \"operators\": {\"sum\": {\"parallelism\": 2,"
            "\"backlog\": 9, \"tasks\": [{\"busy\": 0.25, \"rate\": 3, \"latency_ms\": 8},"
            "{\"busy\": 0.75, \"rate\": 4, \"latency_ms\": 1}]}}}",
            0, NULL));
    json_t *answer = points_of(1, EVERYTHING);
    char *text = json_dumps(answer, JSON_COMPACT);
    ck_assert_str_eq(
        text, "{\"first_ms\":5,\"last_ms\":5,\"points\":[{\"time_ms\":5,\"rate_in\":7.0,\"rate_out\":2.0,"
              "\"operators\":{\"sum\":{\"parallelism\":2,\"busy\":0.5,\"rate\":7.0,\"latency_ms\":8.0,"
              "\"backlog\":9}}}]}");
    free(text);
    json_decref(answer);
    archive_free(archive);
}
END_TEST

START_TEST(the_oldest_frames_of_any_topology_make_room)
{
    char *path = string_format("%s/history.db", scratch_folder());
    struct archive_limits limits = ARCHIVE_DEFAULT_LIMITS;
    limits.bytes = 256 << 10;
    ASSERT_OK(archive_new(path, limits, &archive, &error), &error);
    add_seconds(1, 1, 3);
    uint64_t random = 1;
    for (int64_t second = 1; second <= 200; second++) {
        json_t *noise = json_array();
        for (int i = 0; i < 1000; i++)
            json_array_append_new(noise, json_integer((json_int_t)random_next(&random)));
        add(2, second * 1000, json_pack("{so}", "noise", noise));
    }
    ck_assert_str_eq(seconds_of(1, EVERYTHING), "");
    ck_assert_int_eq(frame_time(2, 190000), 190000);
    archive_free(archive);
    struct stat file;
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_int_le(file.st_size, limits.bytes + (32 << 10));
    free(path);
}
END_TEST

START_TEST(dropped_topologies_lose_their_frames)
{
    ASSERT_OK(archive_new(NULL, SMALL_LIMITS, &archive, &error), &error);
    for (uint64_t topology = 1; topology <= 3; topology++)
        add_seconds(topology, 1, 2);
    ASSERT_OK(archive_keep_only(archive, (uint64_t[]){7, 2}, 2, &error), &error);
    ck_assert_str_eq(seconds_of(1, EVERYTHING), "");
    ck_assert_str_eq(seconds_of(2, EVERYTHING), "1 2");
    ck_assert_str_eq(seconds_of(3, EVERYTHING), "");
    archive_free(archive);
}
END_TEST

TEST_SUITE("archive", frames_are_thinned_with_age_and_across_a_restart,
           a_range_gives_at_most_so_many_points_and_ends_with_its_latest,
           a_clock_that_goes_back_loses_no_frame, a_point_sums_up_the_tasks,
           the_oldest_frames_of_any_topology_make_room, dropped_topologies_lose_their_frames)
