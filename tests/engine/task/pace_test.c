/* One channel's credit, over a model of a link. */
#include "engine/base/clock.h"
#include "engine/task/internal.h"
#include "tests/support/suite.h"

enum {
    TICK_NS = 100000,
    TICKS = 60000,
    MEASURED_TICKS = 20000, /* the last ones */
    MEGABYTE = 1000000,
};

/* Rates are in bytes a second. */
struct model {
    int64_t round_trip_ms;
    double link_rate, work_rate;
    uint32_t batch_bytes;
};

struct outcome {
    double rate;
    double most_at_sender, most_at_receiver; /* queued bytes */
};

static int64_t tick;
static struct message credits[TICKS]; /* the latest of each tick */

static int64_t steady_ns(void *context)
{
    (void)context;
    return (tick + 1) * TICK_NS;
}

static void take_credit(void *context, struct message *message)
{
    (void)context;
    credits[tick] = *message;
    message_free(message);
}

static struct outcome run(struct model model)
{
    static double carried[TICKS]; /* batches, in all */
    const double per_tick = (double)TICK_NS / SECOND_NS / model.batch_bytes;
    const int64_t delay = model.round_trip_ms * MILLISECOND_NS / 2 / TICK_NS + 1;
    struct task task = {
        .host = {.send = take_credit, .steady_ns = steady_ns},
        .inlet_count = 1,
        .pace = {.rows = model.work_rate / 100 / 8, .bytes = model.work_rate / 100, .windows = 1}};
    struct inlet inlet = {.granted_batches = MAX_BATCHES_IN_FLIGHT,
                          .transit.round_trip_ns = model.round_trip_ms * MILLISECOND_NS};
    struct outcome outcome = {0};
    double sent = 1, worked = 0;
    memset(credits, 0, sizeof credits);
    for (tick = 0; tick < TICKS; tick++) {
        const struct message *credit = &credits[MAX_OF(tick - delay, 0)];
        int64_t allowed = MIN_OF((credit->value + model.batch_bytes - 1) / model.batch_bytes, credit->id);
        sent = MAX_OF(sent, (double)allowed);
        carried[tick] = MIN_OF(sent, (tick ? carried[tick - 1] : 0) + model.link_rate * per_tick);
        double arrived = tick >= delay ? carried[tick - delay] : 0, before = worked;
        worked = MIN_OF(arrived, worked + model.work_rate * per_tick);
        while (inlet.consumed_batches + 1 <= worked)
            pace_return_credit(&task, &inlet, model.batch_bytes, 1);
        if (tick < TICKS - MEASURED_TICKS)
            continue;
        outcome.rate += (worked - before) / per_tick / MEASURED_TICKS;
        outcome.most_at_sender = MAX_OF(outcome.most_at_sender, (sent - carried[tick]) * model.batch_bytes);
        outcome.most_at_receiver = MAX_OF(outcome.most_at_receiver, (arrived - worked) * model.batch_bytes);
    }
    return outcome;
}

START_TEST(a_long_link_is_filled_whatever_the_size_of_its_batches)
{
    ck_assert_double_gt(run((struct model){100, 125 * MEGABYTE, 1000 * MEGABYTE, 64000}).rate,
                        120 * MEGABYTE);
    ck_assert_double_gt(run((struct model){100, 10 * MEGABYTE, 1000 * MEGABYTE, 500}).rate, 9.5 * MEGABYTE);
}
END_TEST

START_TEST(a_slow_receiver_is_kept_busy_and_its_queue_is_as_short_as_on_a_short_link)
{
    struct outcome near = run((struct model){0, 1000 * MEGABYTE, MEGABYTE, 1000});
    for (int64_t round_trip_ms = 3; round_trip_ms <= 300; round_trip_ms *= 3) {
        struct outcome far = run((struct model){round_trip_ms, 1000 * MEGABYTE, MEGABYTE, 1000});
        ck_assert_double_gt(far.rate, 0.98 * MEGABYTE);
        ck_assert_double_le(far.most_at_receiver, near.most_at_receiver + 1000);
    }
}
END_TEST

START_TEST(a_narrow_link_has_no_longer_a_queue_for_being_long)
{
    struct outcome near = run((struct model){0, 2 * MEGABYTE, 1000 * MEGABYTE, 16000});
    struct outcome far = run((struct model){100, 2 * MEGABYTE, 1000 * MEGABYTE, 16000});
    ck_assert_double_gt(far.rate, 1.98 * MEGABYTE);
    ck_assert_double_le(far.most_at_sender, near.most_at_sender);
}
END_TEST

START_TEST(what_is_in_transit_has_a_limit)
{
    struct outcome outcome = run((struct model){250, 2000 * MEGABYTE, 2000 * MEGABYTE, 64000});
    ck_assert_double_gt(outcome.rate, 4.0 * (30 << 20));
    ck_assert_double_lt(outcome.rate, 4.0 * (35 << 20));
}
END_TEST

TEST_SUITE("pace", a_long_link_is_filled_whatever_the_size_of_its_batches,
           a_slow_receiver_is_kept_busy_and_its_queue_is_as_short_as_on_a_short_link,
           a_narrow_link_has_no_longer_a_queue_for_being_long, what_is_in_transit_has_a_limit)
