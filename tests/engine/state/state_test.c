/* Random operations on a state and on plain arrays, which must agree throughout. */
#include "engine/state/state.h"

#include <stdio.h>
#include <sys/resource.h>

#include "engine/base/memory.h"
#include "engine/base/random.h"
#include "engine/state/internal.h"
#include "tests/support/suite.h"

enum {
    KEYS = 400,
    GROUPS = 3,
    MAX_TAIL = 700,
    VALUE_BYTES = 12,
    MAX_BATCH_ROWS = 300, /* several stretches of guesses */
};

struct model_key {
    bool exists;
    int64_t value;
    int64_t timers[2];
    size_t tail_size;
    char tail[MAX_TAIL];
};

static struct model_key model[KEYS];
static struct state_config config;
static struct state *state;
static struct buffer images[GROUPS]; /* kept up to date by patches alone */
static struct key_batch keys;
static struct error error;
static uint64_t seed, random_state;

static const spate_schema key_schema = {1, &(const spate_field){"key", SPATE_STRING, NULL}};

#define EXPECT(condition) ASSERT_THAT(condition, "seed %d: not %s", (int)seed, #condition)

static uint32_t below(uint32_t bound)
{
    return random_below(&random_state, bound);
}

static spate_string view_of(const struct buffer *buffer)
{
    return (spate_string){buffer->data, buffer->size};
}

/* Of 1 to 198 bytes, half of them short. */
static spate_string name_of(uint32_t key)
{
    static char text[256];
    return (spate_string){text, (size_t)sprintf(text, "%0*u", (int)(key % 2 ? key % 18 : key % 200), key)};
}

static uint32_t key_at(struct state_entry entry)
{
    struct key_value value;
    state_key(state, entry, &key_schema, &value);
    uint32_t key = 0;
    for (size_t i = 0; i < value.text.size; i++)
        key = key * 10 + (uint32_t)(value.text.data[i] - '0');
    EXPECT(key < KEYS && name_of(key).size == value.text.size);
    return key;
}

static void start(uint64_t new_seed)
{
    seed = random_state = new_seed;
    config = (struct state_config){{seed, GROUPS}, .has_timers = seed % 2 == 0, .tracks_changes = true};
    state = state_new(&config);
    ASSERT_OK(state_use_value_size(state, VALUE_BYTES, &error), &error);
    memset(model, 0, sizeof model);
    for (int group = 0; group < GROUPS; group++)
        images[group].size = 0;
}

static void add_to_model(uint32_t key)
{
    if (!model[key].exists)
        model[key] = (struct model_key){.exists = true, .timers = {STATE_NO_TIMER, STATE_NO_TIMER}};
}

static struct state_entry resolve(uint32_t key)
{
    struct state_entry entry;
    key_batch_fill_name(&keys, &config.space, name_of(key));
    EXPECT(state_find(state, &keys, 0, &entry) == model[key].exists);
    ASSERT_OK(state_resolve(state, &keys, 0, &entry, &error), &error);
    add_to_model(key);
    return entry;
}

static void count_batch(void)
{
    uint32_t rows = below(below(4) ? 90 : MAX_BATCH_ROWS), picked[MAX_BATCH_ROWS] = {0};
    spate_batch *batch = spate_batch_new_for(&key_schema, rows);
    for (; batch->rows < rows; batch->rows++)
        spate_column_set_string(batch->columns[0], batch->rows, name_of(picked[batch->rows] = below(KEYS)));
    key_batch_fill(&keys, &config.space, batch, &(uint32_t){0}, 1);
    spate_batch_unref(batch);

    struct state_entry entries[MAX_BATCH_ROWS];
    void *values[MAX_BATCH_ROWS];
    ASSERT_OK(state_resolve_batch(state, &keys, entries, values, &error), &error);
    for (uint32_t row = 0; row < rows; row++) {
        add_to_model(picked[row]);
        EXPECT(values[row] == state_value_view(state, entries[row]));
        EXPECT(++*(int64_t *)values[row] == ++model[picked[row]].value);
    }
}

static void resize_tail(uint32_t key)
{
    struct state_entry entry = resolve(key);
    size_t size = below(2) ? below(MAX_TAIL) : model[key].tail_size / 8 * 8 + below(4);
    void *tail;
    ASSERT_OK(state_tail_resize(state, entry, size, &tail, &error), &error);
    if (size > model[key].tail_size)
        memset(model[key].tail + model[key].tail_size, 0, size - model[key].tail_size);
    model[key].tail_size = size;
    EXPECT(tail && (uintptr_t)tail % 8 == 0 && memcmp(tail, model[key].tail, size) == 0);
    for (size_t i = size ? below(size) : 0; i < size; i++)
        ((char *)tail)[i] = model[key].tail[i] = (char)below(256);
}

static void set_timer(uint32_t key)
{
    struct state_entry entry = resolve(key);
    spate_clock clock = below(2);
    for (uint32_t times = below(20) ? 1 : 900; times > 0; times--) {
        model[key].timers[clock] = below(8) ? (int64_t)below(100) - 10 : STATE_NO_TIMER;
        state_timer_set(state, entry, clock, model[key].timers[clock]);
    }
}

static void pop_timer(int64_t now)
{
    spate_clock clock = below(2);
    int64_t earliest = STATE_NO_TIMER, time;
    for (uint32_t key = 0; key < KEYS; key++)
        if (model[key].exists)
            earliest = MIN_OF(earliest, model[key].timers[clock]);
    EXPECT(state_timer_next(state, clock) == earliest);
    struct state_entry entry;
    bool has_popped = state_timer_pop(state, clock, now, &entry, &time);
    EXPECT(has_popped == (earliest != STATE_NO_TIMER && earliest <= now));
    if (has_popped) {
        EXPECT(time == earliest && model[key_at(entry)].timers[clock] == time);
        model[key_at(entry)].timers[clock] = STATE_NO_TIMER;
    }
}

static void check_bytes(void)
{
    size_t bytes = (state->queues[0].count + state->queues[1].count) * sizeof(struct timer);
    for (uint32_t group = 0; group < GROUPS; group++)
        bytes += group_footprint(&state->groups[group]);
    EXPECT(state_bytes(state) == bytes);
}

static void check_all_keys(void)
{
    check_bytes();
    int missing = 0;
    for (uint32_t key = 0; key < KEYS; key++)
        missing += model[key].exists;
    for (struct state_entry entry = {0}; state_seek(state, &entry); entry.index++, missing--) {
        const struct model_key *expected = &model[key_at(entry)];
        spate_string tail = state_tail_view(state, entry);
        EXPECT(expected->exists && *(const int64_t *)state_value_view(state, entry) == expected->value);
        EXPECT(tail.size == expected->tail_size && memcmp(tail.data, expected->tail, tail.size) == 0);
    }
    EXPECT(missing == 0);
}

static void checkpoint(uint32_t group)
{
    struct buffer patch = {0}, fresh = {0};
    if (state_save_changes(state, group, &patch))
        ASSERT_OK(state_patch_image(&images[group], view_of(&patch), &error), &error);
    state_forget_changes(state, group);
    EXPECT(!state_save_changes(state, group, &patch));
    state_save_group(state, group, &fresh);
    EXPECT(fresh.size == state_group_bytes(state, group) && fresh.size == images[group].size);
    EXPECT(fresh.size == 0 || memcmp(fresh.data, images[group].data, fresh.size) == 0);
    buffer_fini(&patch);
    buffer_fini(&fresh);
}

static void reload(bool into_new_state)
{
    for (uint32_t group = 0; group < GROUPS; group++)
        checkpoint(group);
    if (into_new_state) {
        state_free(state);
        state = state_new(&config);
    }
    for (uint32_t group = 0; group < GROUPS; group++)
        ASSERT_OK(state_load_group(state, group, view_of(&images[group]), &error), &error);
    ASSERT_OK(state_use_value_size(state, VALUE_BYTES, &error), &error);
}

static void drop_group(uint32_t group)
{
    for (struct state_entry entry = {group, 0}; state_seek(state, &entry) && entry.group == group;
         entry.index++)
        model[key_at(entry)].exists = false;
    state_drop_group(state, group);
    images[group].size = 0;
}

/* `choice` is below 950. */
static void change_at_random(uint32_t choice)
{
    uint32_t key = below(KEYS);
    if (choice < 20) {
        count_batch();
    } else if (choice < 150) {
        *(int64_t *)state_value(state, resolve(key)) = choice;
        model[key].value = choice;
    } else if (choice < 400) {
        state_delete(state, resolve(key));
        model[key].exists = false;
    } else if (choice < 600) {
        resize_tail(key);
    } else if (choice < 850 && config.has_timers) {
        set_timer(key);
    } else {
        pop_timer(below(10) ? below(60) : INT64_MAX);
    }
}

static void take_random_step(void)
{
    uint32_t choice = below(1000);
    if (choice < 950) {
        change_at_random(choice);
    } else if (choice < 990) {
        checkpoint(below(GROUPS));
    } else if (choice < 995) {
        check_all_keys();
    } else if (choice < 998) {
        reload(below(2));
    } else {
        drop_group(below(GROUPS));
    }
    check_bytes();
}

START_TEST(state_agrees_with_a_model_through_patches_and_reloads)
{
    for (uint64_t run = 0; run < 30; run++) {
        start(run);
        for (int step = 0; step < 6000; step++)
            take_random_step();
        reload(true);
        check_all_keys();
        state_free(state);
    }
}
END_TEST

/* Group 0 goes on changing, and is saved ahead now and then, which leaves its marks in `trail`. */
static void change_for_a_while(struct buffer *trail)
{
    for (uint32_t steps = below(4) ? below(120) : 0; steps > 0; steps--) {
        change_at_random(below(950));
        if (below(30) == 0) {
            state_save_marks(state, 0, trail);
            state_forget_changes(state, 0);
        }
    }
}

/* Replaces group 0 by its preview, as a handoff does. */
static void hand_off(void)
{
    struct buffer marks = {0}, preview = {0}, patch = {0};
    struct loaded_group *loaded;
    change_for_a_while(&marks);
    state_save_group(state, 0, &preview);
    ASSERT_OK(state_read_group(state, view_of(&preview), &loaded, &error), &error);
    if (loaded) {
        change_for_a_while(&marks);
        ASSERT_OK(state_load_marks(state, 0, view_of(&marks), &error), &error);
        state_save_changes(state, 0, &patch);
        ASSERT_OK(state_patch_loaded(state, loaded, view_of(&patch), &error), &error);
    }
    state_save_marks(state, 0, &marks);
    ASSERT_OK(state_install_group(state, 0, loaded, &error), &error);
    EXPECT(state_changed_bytes(state, 0) == 0);
    ASSERT_OK(state_load_marks(state, 0, view_of(&marks), &error), &error);
    buffer_fini(&marks);
    buffer_fini(&preview);
    buffer_fini(&patch);
}

START_TEST(a_group_that_is_handed_off_keeps_its_content_and_goes_on_with_patches)
{
    for (uint64_t run = 0; run < 30; run++) {
        start(run);
        for (int round = 0; round < 40; round++) {
            hand_off();
            check_all_keys();
            if (below(2))
                checkpoint(0);
            if (below(15) == 0)
                drop_group(0);
        }
        state_free(state);
    }
}
END_TEST

static void fill_small_state(uint64_t new_seed)
{
    start(new_seed);
    for (uint32_t key = 0; key < 45; key++) {
        resize_tail(key);
        state_timer_set(state, resolve(key), SPATE_EVENT_TIME, key);
    }
    for (uint32_t key = 0; key < 45; key += 4) {
        state_delete(state, resolve(key));
        model[key].exists = false;
    }
    checkpoint(0);
}

/* Uses every part of a state, for the sanitizers to watch, and checks that it can still be saved and loaded.
 */
static void exercise(struct state *loaded)
{
    struct state_entry entry = {0};
    int64_t time;
    while (state_timer_pop(loaded, SPATE_EVENT_TIME, INT64_MAX, &entry, &time))
        continue;
    for (entry = (struct state_entry){0}; state_seek(loaded, &entry); entry.index++) {
        struct key_value value;
        void *tail;
        state_key(loaded, entry, &key_schema, &value);
        ASSERT_OK(state_tail_resize(loaded, entry, below(MAX_TAIL), &tail, &error), &error);
        if (entry.index % 2)
            state_delete(loaded, entry);
    }
    for (uint32_t key = 100; key < 120; key++) {
        key_batch_fill_name(&keys, &config.space, name_of(key));
        ASSERT_OK(state_resolve(loaded, &keys, 0, &entry, &error), &error);
    }
    struct buffer image = {0};
    state_save_group(loaded, 0, &image);
    ASSERT_OK(state_load_group(loaded, 0, view_of(&image), &error), &error);
    buffer_fini(&image);
}

static bool loads(spate_string image)
{
    char *unaligned = memory_new(1, image.size + 1);
    memcpy(unaligned + 1, image.data, image.size);
    struct state *loaded = state_new(&config);
    bool is_loaded = state_load_group(loaded, 0, (spate_string){unaligned + 1, image.size}, &error) == 0;
    if (is_loaded)
        exercise(loaded);
    else
        EXPECT(strstr(error.message, "saved state") && state_bytes(loaded) == 0);
    state_free(loaded);
    free(unaligned);
    return is_loaded;
}

/* Whether this byte of group 0's image is in the header, a tail's offset, or a long key's reference. */
static bool must_notice(size_t at)
{
    const size_t header_bytes = 32, value_size_at = 16, stride = 56, key_bytes = 16;
    if (at < header_bytes)
        return at != value_size_at; /* 13 bytes take the room of 12 */
    uint32_t index = (uint32_t)((at - header_bytes) / stride);
    size_t within = (at - header_bytes) % stride;
    struct state_entry entry = {0, index};
    if (!state_seek(state, &entry) || entry.group != 0 || entry.index != index)
        return false;
    return within < key_bytes ? name_of(key_at(entry)).size > 15 : within < key_bytes + sizeof(uint32_t);
}

START_TEST(a_damaged_image_is_refused_or_harmless)
{
    fill_small_state(2);
    struct buffer *image = &images[0];
    EXPECT(loads(view_of(image)));
    for (size_t at = 0; at < image->size; at++) {
        EXPECT(at == 0 || !loads((spate_string){image->data, at}));
        char change = (char)(1 << below(8));
        image->data[at] ^= change;
        EXPECT(!loads(view_of(image)) || !must_notice(at));
        image->data[at] ^= change;
    }
    state_free(state);
}
END_TEST

START_TEST(a_damaged_or_misplaced_patch_is_refused_or_harmless)
{
    fill_small_state(4);
    for (uint32_t key = 30; key < 60; key++)
        resize_tail(key);
    struct buffer patch = {0}, image = {0};
    EXPECT(state_save_changes(state, 0, &patch));
    EXPECT(state_patch_image(&image, view_of(&patch), &error) != 0);
    ASSERT_CONTAINS(error.message, "does not follow");
    for (size_t at = 0; at < patch.size; at++) {
        image.size = 0;
        buffer_append(&image, images[0].data, images[0].size);
        EXPECT(state_patch_image(&image, (spate_string){patch.data, at}, &error) != 0);
        char change = (char)(1 << below(8));
        patch.data[at] ^= change;
        if (state_patch_image(&image, view_of(&patch), &error) == 0)
            loads(view_of(&image));
        else
            EXPECT(image.size == images[0].size && memcmp(image.data, images[0].data, image.size) == 0);
        patch.data[at] ^= change;
    }
    buffer_fini(&patch);
    buffer_fini(&image);
    state_free(state);
}
END_TEST

static bool patches_preview(spate_string preview, spate_string patch)
{
    struct state *receiver = state_new(&config);
    struct loaded_group *loaded;
    ASSERT_OK(state_read_group(receiver, preview, &loaded, &error), &error);
    bool is_patched = state_patch_loaded(receiver, loaded, patch, &error) == 0;
    if (is_patched) {
        ASSERT_OK(state_install_group(receiver, 0, loaded, &error), &error);
        exercise(receiver);
    } else {
        EXPECT(strstr(error.message, "saved state"));
        loaded_group_free(loaded);
    }
    state_free(receiver);
    return is_patched;
}

START_TEST(a_damaged_or_misplaced_patch_for_a_preview_is_refused_or_harmless)
{
    const size_t magic_to_seed_bytes = 16;
    fill_small_state(4);
    struct buffer patch = {0}, stale = {0};
    state_save_group(state, 0, &stale);
    for (uint32_t key = 45; key < 120; key++)
        resolve(key);
    checkpoint(0);
    for (uint32_t key = 110; key < 130; key++)
        resize_tail(key);
    EXPECT(state_save_changes(state, 0, &patch));
    EXPECT(patches_preview(view_of(&images[0]), view_of(&patch)));
    EXPECT(!patches_preview(view_of(&stale), view_of(&patch)));
    ASSERT_CONTAINS(error.message, "does not follow");
    for (size_t at = 0; at < patch.size; at++) {
        EXPECT(at == 0 || !patches_preview(view_of(&images[0]), (spate_string){patch.data, at}));
        char change = (char)(1 << below(8));
        patch.data[at] ^= change;
        EXPECT(!patches_preview(view_of(&images[0]), view_of(&patch)) || at >= magic_to_seed_bytes);
        patch.data[at] ^= change;
    }
    buffer_fini(&patch);
    buffer_fini(&stale);
    state_free(state);
}
END_TEST

START_TEST(damaged_or_misplaced_marks_are_refused_or_harmless)
{
    fill_small_state(4);
    for (uint32_t key = 30; key < 60; key++)
        resize_tail(key);
    struct buffer marks = {0}, patch = {0};
    state_save_marks(state, 0, &marks);
    for (size_t at = 0; at < marks.size; at++) {
        EXPECT(at == 0 || state_load_marks(state, 0, (spate_string){marks.data, at}, &error) != 0);
        char change = (char)(1 << below(8));
        marks.data[at] ^= change;
        if (state_load_marks(state, 0, view_of(&marks), &error) != 0)
            ASSERT_CONTAINS(error.message, "its marks");
        patch.size = 0;
        EXPECT(state_save_changes(state, 0, &patch));
        marks.data[at] ^= change;
    }
    check_all_keys();
    state_drop_group(state, 0);
    EXPECT(state_load_marks(state, 0, view_of(&marks), &error) != 0);
    ASSERT_CONTAINS(error.message, "its marks do not fit it");
    buffer_fini(&marks);
    buffer_fini(&patch);
    state_free(state);
}
END_TEST

START_TEST(a_patch_holds_only_what_changed_and_freed_space_is_reused)
{
    start(1);
    for (uint32_t key = 0; key < KEYS; key++)
        resolve(key);
    struct state_entry entry = resolve(100);
    checkpoint(entry.group);
    struct buffer patch = {0};
    *(int64_t *)state_value(state, entry) = 1;
    EXPECT(state_save_changes(state, entry.group, &patch) && patch.size < 128);
    buffer_fini(&patch);

    size_t bytes = state_group_bytes(state, entry.group);
    for (int round = 0; round < 100; round++) {
        state_delete(state, resolve(100));
        model[100].exists = false;
    }
    EXPECT(state_group_bytes(state, entry.group) == bytes);
    state_free(state);
}
END_TEST

START_TEST(lookups_stop_marking_once_most_keys_have_changed_until_one_group_is_saved)
{
    start(1);
    for (int round = 0; round < 20; round++) {
        int batches = 0;
        for (; !state->is_all_marked && batches < 100; batches++)
            count_batch();
        EXPECT(state->is_all_marked && batches > 0);
        count_batch();
        checkpoint(below(GROUPS));
        count_batch();
        for (uint32_t group = 0; group < GROUPS; group++)
            checkpoint(group);
    }
    check_all_keys();
    state_free(state);
}
END_TEST

START_TEST(a_few_hot_keys_leave_the_others_unmarked)
{
    start(1);
    for (uint32_t key = 0; key < KEYS; key++)
        resolve(key);
    for (uint32_t group = 0; group < GROUPS; group++)
        checkpoint(group);
    struct state_entry entry;
    key_batch_fill_name(&keys, &config.space, name_of(1));
    for (int i = 0; i < 10 * KEYS; i++)
        ASSERT_OK(state_resolve_batch(state, &keys, &entry, &(void *){NULL}, &error), &error);
    EXPECT(state_changed_bytes(state, entry.group) > 0 && state_changed_bytes(state, entry.group) < 128);
    state_free(state);
}
END_TEST

START_TEST(mismatches_and_limits_are_errors)
{
    fill_small_state(2);
    ck_assert_int_ne(state_use_value_size(state, 16, &error), 0);
    ASSERT_CONTAINS(error.message, "has 12 bytes, and cannot change to 16");
    void *tail;
    ck_assert_int_ne(state_tail_resize(state, resolve(1), SIZE_MAX, &tail, &error), 0);
    ASSERT_CONTAINS(error.message, "limit of 1 GiB");
    check_all_keys();
    state_free(state);

    config.has_timers = false;
    ck_assert(!loads(view_of(&images[0])));
    ASSERT_CONTAINS(error.message, "has timers");
    config.space.seed++;
    ck_assert(!loads(view_of(&images[0])));
    ASSERT_CONTAINS(error.message, "seed");
}
END_TEST

START_TEST(running_out_of_memory_is_an_error_that_loses_nothing)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    puts("state: skipped running out of memory, since sanitizers cannot run under an address limit");
#else
    fill_small_state(2);
    struct rlimit before;
    ck_assert_int_eq(getrlimit(RLIMIT_AS, &before), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){512 << 20, before.rlim_max}), 0);
    struct rlimit now;
    if (getrlimit(RLIMIT_AS, &now) == 0 && now.rlim_cur != 512 << 20) {
        puts("state: skipped running out of memory, since an emulator has ignored the address limit");
        state_free(state);
        return;
    }
    void *tail;
    int code = state_tail_resize(state, resolve(1), 600 << 20, &tail, &error);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &before), 0);
    ck_assert_int_eq(code, ERROR_FAILED);
    ASSERT_CONTAINS(error.message, "out of memory");
    reload(true);
    check_all_keys();
    state_free(state);
#endif
}
END_TEST

TEST_SUITE("state", state_agrees_with_a_model_through_patches_and_reloads,
           a_group_that_is_handed_off_keeps_its_content_and_goes_on_with_patches,
           a_damaged_or_misplaced_patch_for_a_preview_is_refused_or_harmless,
           damaged_or_misplaced_marks_are_refused_or_harmless, a_damaged_image_is_refused_or_harmless,
           a_damaged_or_misplaced_patch_is_refused_or_harmless,
           a_patch_holds_only_what_changed_and_freed_space_is_reused,
           lookups_stop_marking_once_most_keys_have_changed_until_one_group_is_saved,
           a_few_hot_keys_leave_the_others_unmarked, mismatches_and_limits_are_errors,
           running_out_of_memory_is_an_error_that_loses_nothing)
