#include "engine/task/histogram.h"

#include "engine/base/clock.h"
#include "tests/support/suite.h"

static int64_t quantile_of(const struct histogram *histogram, double share)
{
    struct arena arena = {0};
    uint32_t counts[HISTOGRAM_BUCKETS] = {0};
    const Spate__TaskMetrics__Histogram *described = histogram_describe(histogram, &arena);
    for (size_t i = 0; i < described->n_counts; i++)
        counts[described->first_bucket + i] = described->counts[i];
    arena_fini(&arena);
    return histogram_quantile_ns(counts, share);
}

START_TEST(a_duration_is_rounded_up_by_at_most_an_eighth)
{
    for (int64_t duration_ns = 1; duration_ns < 240 * SECOND_NS; duration_ns += duration_ns / 50 + 1) {
        struct histogram histogram = {0};
        histogram_add(&histogram, duration_ns);
        int64_t told_ns = quantile_of(&histogram, 1);
        ASSERT_THAT(told_ns > duration_ns && told_ns <= duration_ns + MAX_OF(duration_ns / 8, MICROSECOND_NS),
                    "%lld became %lld", (long long)duration_ns, (long long)told_ns);
    }
}
END_TEST

START_TEST(quantiles_find_the_tail)
{
    struct histogram histogram = {0};
    ck_assert_int_eq(quantile_of(&histogram, 0.5), 0);
    for (int i = 0; i < 98; i++)
        histogram_add(&histogram, i < 50 ? -5 : 3 * MICROSECOND_NS);
    histogram_add(&histogram, 1000 * MICROSECOND_NS);
    histogram_add(&histogram, INT64_MAX);
    ck_assert_int_eq(quantile_of(&histogram, 0.5), MICROSECOND_NS);
    ck_assert_int_eq(quantile_of(&histogram, 0.9), 4 * MICROSECOND_NS);
    ck_assert_int_eq(quantile_of(&histogram, 0.99), 1024 * MICROSECOND_NS);
    ck_assert_int_gt(quantile_of(&histogram, 1), 240 * SECOND_NS);
}
END_TEST

TEST_SUITE("histogram", a_duration_is_rounded_up_by_at_most_an_eighth, quantiles_find_the_tail)
