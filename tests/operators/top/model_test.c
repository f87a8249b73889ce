/* top must emit what sorting all the rows of each window gives. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/shaken.h"
#include "tests/support/suite.h"

enum {
    SEEDS = 12
};

struct trial {
    struct shaken shaken;
    int n;
    bool keeps_ties;
    struct buffer expected;
};

/* `v desc`. */
static int compare_scores(const struct shaken_row *a, const struct shaken_row *b)
{
    return (a->value == SHAKEN_NULL ? SHAKEN_NULL : -a->value) -
           (b->value == SHAKEN_NULL ? SHAKEN_NULL : -b->value);
}

static int compare_rows(const void *left, const void *right)
{
    const struct shaken_row *a = left, *b = right;
    const int orders[] = {compare_scores(a, b), a->key - b->key,
                          a->text && b->text ? strcmp(a->text, b->text) : !a->text - !b->text,
                          a->at_s - b->at_s};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    return a->id - b->id;
}

static int compare_times(const void *a, const void *b)
{
    return ((const struct shaken_row *)a)->at_s - ((const struct shaken_row *)b)->at_s;
}

static int rank_among(const struct trial *trial, const struct shaken_row *rows, int count, int index)
{
    int rank = 1;
    for (int i = 0; i < count; i++)
        rank += (trial->keeps_ties ? compare_scores(&rows[i], &rows[index])
                                   : compare_rows(&rows[i], &rows[index])) < 0;
    return rank;
}

static void expect_row(struct trial *trial, const struct shaken_row *row, int rank, const char *bounds)
{
    if (rank <= trial->n) {
        shaken_append_row(&trial->expected, row);
        buffer_printf(&trial->expected, ",%d%s\n", rank, bounds);
    }
}

static void expect_top(struct trial *trial, const struct shaken_row *rows, int count, const char *bounds)
{
    for (int i = 0; i < count; i++)
        expect_row(trial, &rows[i], rank_among(trial, rows, count, i), bounds);
}

static void expect_window(struct trial *trial, const struct shaken_row *rows, int count, int start_s,
                          int end_s)
{
    struct shaken_row inside[SHAKEN_ROWS];
    int inside_count = 0;
    for (int i = 0; i < count; i++) {
        if (rows[i].at_s >= start_s && rows[i].at_s < end_s)
            inside[inside_count++] = rows[i];
    }
    struct buffer bounds = {0};
    for (int i = 0; i < 2; i++) {
        buffer_append_byte(&bounds, ',');
        shaken_append_time(&bounds, i ? end_s : start_s);
    }
    expect_top(trial, inside, inside_count, buffer_text(&bounds));
    buffer_fini(&bounds);
}

struct shape {
    const char *with;
    void (*model)(struct trial *trial, const struct shape *shape, struct shaken_row *rows, int count);
    int length, every;
    bool is_timed, follows_arrival;
};

static void model_slides(struct trial *trial, const struct shape *shape, struct shaken_row *rows, int count)
{
    qsort(rows, (size_t)count, sizeof *rows, compare_times);
    for (int start = -1000 / shape->every * shape->every; start <= rows[count - 1].at_s;
         start += shape->every)
        expect_window(trial, rows, count, start, start + shape->length);
}

static void model_sessions(struct trial *trial, const struct shape *shape, struct shaken_row *rows, int count)
{
    qsort(rows, (size_t)count, sizeof *rows, compare_times);
    for (int first = 0, i = 0; i < count; i++) {
        if (i + 1 == count || rows[i + 1].at_s >= rows[i].at_s + shape->length) {
            expect_window(trial, rows, count, rows[first].at_s, rows[i].at_s + shape->length);
            first = i + 1;
        }
    }
}

static void model_rows(struct trial *trial, const struct shape *shape, struct shaken_row *rows, int count)
{
    for (int start = 0; start < count; start += shape->every) {
        char bounds[32];
        snprintf(bounds, sizeof bounds, ",%d,%d", start, MIN_OF(start + shape->length, count));
        expect_top(trial, rows + start, MIN_OF(shape->length, count - start), bounds);
    }
}

static void model_all(struct trial *trial, const struct shape *shape, struct shaken_row *rows, int count)
{
    for (int i = 0; i < count; i++)
        expect_row(trial, &rows[i], rank_among(trial, rows, shape->follows_arrival ? i + 1 : count, i), "");
}

static void check_shape(struct shape shape)
{
    static struct trial trial;
    for (int seed = 0; seed < SEEDS; seed++) {
        trial = (struct trial){.n = (const int[]){1, 2, 3, 7, 1}[seed % 5], .keeps_ties = seed % 2};
        shaken_init(&trial.shaken, (uint64_t)seed);
        trial.shaken.has_no_key = seed >= SEEDS - 2;
        trial.shaken.mixes_arrival = !shape.follows_arrival;
        for (int key = 0; key < (trial.shaken.has_no_key ? 1 : SHAKEN_KEYS); key++) {
            struct shaken_row rows[SHAKEN_ROWS];
            int count = 0;
            for (const struct shaken_row *row = trial.shaken.rows; row < trial.shaken.rows + SHAKEN_ROWS;
                 row++) {
                if ((trial.shaken.has_no_key || row->key == key) && !(row->is_late && shape.is_timed))
                    rows[count++] = *row;
            }
            shape.model(&trial, &shape, rows, count);
        }
        char with[128];
        snprintf(with, sizeof with, "n: %d, by: v desc, ties: %s, %s%s", trial.n,
                 trial.keeps_ties ? "true" : "false", shape.with, shape.length ? ", bounds: true" : "");
        shaken_check(&trial.shaken, "top", with, shape.is_timed, &trial.expected);
    }
}

START_TEST(tumbling_and_sliding_windows)
{
    check_shape((struct shape){"window: {tumble: 60s}", model_slides, 60, 60, .is_timed = true});
    check_shape((struct shape){"window: {slide: 30s, every: 12s}", model_slides, 30, 12, .is_timed = true});
    check_shape((struct shape){"window: {slide: 4s, every: 10s}", model_slides, 4, 10, .is_timed = true});
}
END_TEST

START_TEST(sessions)
{
    check_shape((struct shape){"window: {session: 8s}", model_sessions, 8, .is_timed = true});
}
END_TEST

START_TEST(windows_of_rows)
{
    check_shape((struct shape){"window: {rows: 15, every: 6}", model_rows, 15, 6, .follows_arrival = true});
    check_shape((struct shape){"window: {rows: 4, every: 9}", model_rows, 4, 9, .follows_arrival = true});
}
END_TEST

START_TEST(no_window)
{
    check_shape((struct shape){.with = "emit: end", .model = model_all});
    check_shape((struct shape){.with = "emit: each", .model = model_all, .follows_arrival = true});
}
END_TEST

TEST_SUITE("top against a model", tumbling_and_sliding_windows, sessions, windows_of_rows, no_window)
