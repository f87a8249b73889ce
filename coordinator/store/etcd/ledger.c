/* store/values/KEY holds `=` and the bytes, or `+GENERATION SIZE`. The bytes are then in
 * store/parts/HASH/GENERATION/NUMBER, which are written first, under a new generation. */
#include "coordinator/store/etcd/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "coordinator/etcd/gateway.h"
#include "coordinator/etcd/messages.h"
#include "engine/base/clock.h"
#include "engine/base/entropy.h"
#include "engine/base/memory.h"

#define HEAD_KEY "head" /* "TERM NUMBER" of the last transaction */
#define VALUES "store/values/"
#define PARTS "store/parts/"

enum {
    /* By default etcd takes 128 operations and 1.5 MiB. A key needs up to three operations. */
    BATCH_KEYS = 40,
    BATCH_BYTES = 512 << 10,
    PARTS_AT_ONCE = 4,
    PAGE_KEYS = 256,
    FIRST_TIMEOUT_MS = 750,
    LONGEST_TIMEOUT_MS = 6000,
    RETRY_PAUSE_MS = 50,
    PATIENCE_S = 30,
    HASH_DIGITS = 32
};

struct ledger {
    const struct etcd_settings *settings;
    struct term term;
    struct gateway *gateway;
    int64_t head_revision;
    uint64_t transaction_count;
    json_t *batch; /* the operations for each key's hash */
    size_t batch_bytes;
    json_t *part_counts; /* by hash */
    struct error failure;
};

struct hash {
    char text[HASH_DIGITS + 1];
};

static struct hash hash_of(const char *key)
{
    XXH128_hash_t bits = XXH3_128bits(key, strlen(key));
    struct hash hash;
    snprintf(hash.text, sizeof hash.text, "%016" PRIx64 "%016" PRIx64, bits.high64, bits.low64);
    return hash;
}

static int outcome(struct ledger *ledger, struct error *error)
{
    if (!ledger->failure.code)
        return 0;
    ledger->term.give_up(ledger->term.context, ledger->term.number, ledger->failure.message);
    return error_set(error, ERROR_FAILED, "%s", ledger->failure.message);
}

/* Takes the request. Returns the answer, or NULL after a failure. */
static json_t *call(struct ledger *ledger, json_t *request)
{
    json_t *answer = NULL;
    int64_t give_up_ns = clock_steady_ns() + PATIENCE_S * SECOND_NS;
    for (int64_t timeout_ms = FIRST_TIMEOUT_MS; !answer && !ledger->failure.code;
         timeout_ms = MIN_OF(timeout_ms * 3 / 2, LONGEST_TIMEOUT_MS)) {
        struct error error;
        if (!term_holds(&ledger->term))
            error_format(&ledger->failure, ERROR_FAILED, "this coordinator no longer leads");
        else if (gateway_call(ledger->gateway, "kv/txn", request, timeout_ms, &answer, &error) == 0)
            break;
        else if (error.code == ERROR_INVALID || clock_steady_ns() >= give_up_ns)
            ledger->failure = error;
        else
            nanosleep(&(struct timespec){0, RETRY_PAUSE_MS * MILLISECOND_NS}, NULL);
    }
    json_decref(request);
    return answer;
}

static json_t *fence(const struct ledger *ledger)
{
    return json_pack("[o]", etcd_created_at(ledger->settings, ETCD_LEADER_KEY, (int64_t)ledger->term.number));
}

static void note_deposed(struct ledger *ledger)
{
    error_format(&ledger->failure, ERROR_FAILED, "etcd says that this coordinator no longer leads");
}

/* Takes the operation. */
static json_t *fetch(struct ledger *ledger, json_t *operation)
{
    json_t *answer = call(ledger, etcd_transaction(fence(ledger), json_pack("[o]", operation), NULL));
    if (answer && !etcd_has_succeeded(answer))
        note_deposed(ledger);
    return answer;
}

/* Takes the operations. */
static void transact(struct ledger *ledger, json_t *operations)
{
    const struct etcd_settings *settings = ledger->settings;
    char *mark = string_format("%" PRIu64 " %" PRIu64, ledger->term.number, ++ledger->transaction_count);
    json_t *conditions = fence(ledger);
    json_array_append_new(conditions, etcd_changed_at(settings, HEAD_KEY, ledger->head_revision));
    json_array_append_new(operations, etcd_put(settings, HEAD_KEY, mark, strlen(mark), 0));
    json_t *answer = call(
        ledger, etcd_transaction(conditions, operations, json_pack("[o]", etcd_get(settings, HEAD_KEY))));
    struct buffer head = {0};
    if (etcd_has_succeeded(answer))
        ledger->head_revision = etcd_revision(answer);
    else if (strcmp(etcd_value_of(etcd_first_entry(answer, 0), &head), mark) == 0) /* by an earlier try */
        ledger->head_revision = etcd_number(etcd_first_entry(answer, 0), "mod_revision");
    else if (answer)
        note_deposed(ledger);
    buffer_fini(&head);
    json_decref(answer);
    free(mark);
}

/* ---- Writing ---- */

static void store_batch(struct ledger *ledger)
{
    if (json_object_size(ledger->batch) == 0)
        return;
    json_t *all = json_array(), *operations;
    const char *hash;
    json_object_foreach (ledger->batch, hash, operations)
        json_array_extend(all, operations);
    json_object_clear(ledger->batch);
    ledger->batch_bytes = 0;
    transact(ledger, all);
}

/* etcd refuses two changes of one key in a transaction, so the later replaces the earlier. */
static void add_to_batch(struct ledger *ledger, const struct hash *hash, json_t *operations, size_t size)
{
    if (json_object_size(ledger->batch) == BATCH_KEYS || ledger->batch_bytes + size > BATCH_BYTES)
        store_batch(ledger);
    json_object_set_new(ledger->batch, hash->text, operations);
    ledger->batch_bytes += size;
}

/* Adds the removal of the key's parts, but for those of one generation. */
static void drop_parts(struct ledger *ledger, const struct hash *hash, uint64_t kept, json_t *operations)
{
    json_t *count = json_object_get(ledger->part_counts, hash->text);
    if (!count)
        return;
    json_integer_set(count, 0);
    char first[128], end[128];
    snprintf(first, sizeof first, PARTS "%s/", hash->text);
    snprintf(end, sizeof end, PARTS "%s/%016" PRIx64 "/", hash->text, kept);
    json_array_append_new(operations, etcd_delete_range(ledger->settings, first, end));
    snprintf(first, sizeof first, PARTS "%s/%016" PRIx64 "0", hash->text, kept);
    snprintf(end, sizeof end, PARTS "%s0", hash->text);
    json_array_append_new(operations, etcd_delete_range(ledger->settings, first, end));
}

static char *part_key(const struct hash *hash, uint64_t generation, size_t number)
{
    return string_format(PARTS "%s/%016" PRIx64 "/%06zu", hash->text, generation, number);
}

static size_t count_parts(size_t size)
{
    return (size + LEDGER_PART_BYTES - 1) / LEDGER_PART_BYTES;
}

static void store_parts(struct ledger *ledger, const struct hash *hash, uint64_t generation,
                        const char *bytes, size_t size)
{
    for (size_t number = 0; number < count_parts(size) && !ledger->failure.code;) {
        json_t *operations = json_array();
        for (; number < count_parts(size) && json_array_size(operations) < PARTS_AT_ONCE; number++) {
            char *key = part_key(hash, generation, number);
            size_t offset = number * LEDGER_PART_BYTES;
            json_array_append_new(operations, etcd_put(ledger->settings, key, bytes + offset,
                                                       MIN_OF(size - offset, LEDGER_PART_BYTES), 0));
            free(key);
        }
        transact(ledger, operations);
    }
}

void ledger_put(struct ledger *ledger, char *key, const void *bytes, size_t size)
{
    struct hash hash = hash_of(key);
    uint64_t generation = size > LEDGER_PART_BYTES ? entropy_next() | 1 : 0;
    json_t *operations = json_array();
    drop_parts(ledger, &hash, generation, operations);
    struct buffer value = {0};
    if (generation) {
        store_parts(ledger, &hash, generation, bytes, size);
        json_object_set_new(ledger->part_counts, hash.text, json_integer((json_int_t)count_parts(size)));
        buffer_printf(&value, "+%016" PRIx64 " %zu", generation, size);
    } else {
        buffer_append_byte(&value, '=');
        buffer_append(&value, bytes, size);
    }
    char *whole = string_format(VALUES "%s", key);
    json_array_append_new(operations, etcd_put(ledger->settings, whole, value.data, value.size, 0));
    add_to_batch(ledger, &hash, operations, strlen(whole) + value.size);
    buffer_fini(&value);
    free(whole);
    free(key);
}

void ledger_delete(struct ledger *ledger, char *key)
{
    struct hash hash = hash_of(key);
    char *whole = string_format(VALUES "%s", key);
    json_t *operations = json_pack("[o]", etcd_delete(ledger->settings, whole));
    drop_parts(ledger, &hash, 0, operations);
    add_to_batch(ledger, &hash, operations, strlen(whole));
    free(whole);
    free(key);
}

int ledger_commit(struct ledger *ledger, struct error *error)
{
    store_batch(ledger);
    return outcome(ledger, error);
}

int ledger_clear(struct ledger *ledger, struct error *error)
{
    transact(ledger, json_pack("[o]", etcd_delete_range(ledger->settings, "store/", "store0")));
    json_object_clear(ledger->part_counts);
    return outcome(ledger, error);
}

int ledger_check_room(const struct ledger *ledger, size_t size, struct error *error)
{
    size_t total = count_parts(size);
    const char *hash;
    json_t *count;
    json_object_foreach (ledger->part_counts, hash, count)
        total += (size_t)json_integer_value(count);
    if (size <= LEDGER_PART_BYTES || total <= count_parts(LEDGER_MAX_PARTED_BYTES))
        return 0;
    return error_set(error, ERROR_FAILED, "the cluster's large values in etcd would pass the limit of %d MiB",
                     LEDGER_MAX_PARTED_BYTES >> 20);
}

/* ---- Reading ---- */

static void append_parts(struct ledger *ledger, const char *key, const char *reference, struct buffer *value)
{
    struct hash hash = hash_of(key);
    char *rest;
    uint64_t generation = strtoull(reference, &rest, 16), size = strtoull(rest, NULL, 10);
    struct buffer part = {0};
    for (size_t number = 0; value->size == number * LEDGER_PART_BYTES && value->size < size;
         number += PARTS_AT_ONCE) {
        char *first = part_key(&hash, generation, number);
        char *end = part_key(&hash, generation, number + PARTS_AT_ONCE);
        json_t *answer = fetch(ledger, etcd_get_range(ledger->settings, first, end, 0, false));
        for (size_t i = 0; i < json_array_size(etcd_entries(answer, 0)); i++) {
            etcd_value_of(json_array_get(etcd_entries(answer, 0), i), &part);
            buffer_append(value, part.data, part.size);
        }
        json_decref(answer);
        free(first);
        free(end);
    }
    buffer_fini(&part);
    if (value->size != size && !ledger->failure.code)
        error_format(&ledger->failure, ERROR_FAILED, "parts of " VALUES "%s are missing from etcd", key);
}

static void read_value(struct ledger *ledger, const char *key, const json_t *entry, struct buffer *value)
{
    char *reference = *etcd_value_of(entry, value) == '+' ? string_copy(value->data + 1) : NULL;
    buffer_consume(value, reference ? value->size : MIN_OF(value->size, 1));
    if (reference)
        append_parts(ledger, key, reference, value);
    free(reference);
}

int ledger_get(struct ledger *ledger, char *key, struct buffer *value, struct error *error)
{
    char *whole = string_format(VALUES "%s", key);
    json_t *answer = fetch(ledger, etcd_get(ledger->settings, whole));
    if (etcd_first_entry(answer, 0))
        read_value(ledger, key, etcd_first_entry(answer, 0), value);
    json_decref(answer);
    free(whole);
    free(key);
    return outcome(ledger, error);
}

int ledger_list(struct ledger *ledger, const char *folder, ledger_visitor *visit, void *context,
                struct error *error)
{
    struct buffer key = {0}, value = {0};
    buffer_printf(&key, VALUES "%s/", folder);
    char *end = string_format(VALUES "%s0", folder);
    int status = 0;
    for (size_t count = PAGE_KEYS; status == 0 && count == PAGE_KEYS; buffer_append_byte(&key, '\1')) {
        json_t *answer =
            fetch(ledger, etcd_get_range(ledger->settings, buffer_text(&key), end, PAGE_KEYS, false));
        count = json_array_size(etcd_entries(answer, 0));
        for (size_t i = 0; status == 0 && i < count; i++) {
            const json_t *entry = json_array_get(etcd_entries(answer, 0), i);
            etcd_key_of(ledger->settings, entry, &key);
            read_value(ledger, key.data + MIN_OF(key.size, strlen(VALUES)), entry, &value);
            status = outcome(ledger, error) || visit(context, &value, error);
        }
        json_decref(answer);
    }
    buffer_fini(&key);
    buffer_fini(&value);
    free(end);
    return status || outcome(ledger, error) ? ERROR_FAILED : 0;
}

/* This also finds the parts of an upload that was cut short, which go at their key's next change. */
static void take_stock(struct ledger *ledger)
{
    json_t *answer = fetch(ledger, etcd_get(ledger->settings, HEAD_KEY));
    ledger->head_revision = etcd_number(etcd_first_entry(answer, 0), "mod_revision");
    json_decref(answer);
    answer = fetch(ledger, etcd_get_range(ledger->settings, PARTS, "store/parts0", 0, true));
    struct buffer key = {0};
    for (size_t i = 0; i < json_array_size(etcd_entries(answer, 0)); i++) {
        etcd_key_of(ledger->settings, json_array_get(etcd_entries(answer, 0), i), &key);
        struct hash hash;
        snprintf(hash.text, sizeof hash.text, "%s", key.data + MIN_OF(key.size, strlen(PARTS)));
        json_int_t count = json_integer_value(json_object_get(ledger->part_counts, hash.text));
        json_object_set_new(ledger->part_counts, hash.text, json_integer(count + 1));
    }
    buffer_fini(&key);
    json_decref(answer);
}

int ledger_new(const struct etcd_settings *settings, struct term term, struct ledger **result,
               struct error *error)
{
    struct ledger *ledger = memory_new(1, sizeof *ledger);
    *ledger = (struct ledger){
        .settings = settings, .term = term, .batch = json_object(), .part_counts = json_object()};
    int status = gateway_new(settings, &ledger->gateway, error);
    if (status == 0) {
        take_stock(ledger);
        status = outcome(ledger, error);
    }
    if (status != 0)
        ledger_free(ledger);
    else
        *result = ledger;
    return status;
}

void ledger_free(struct ledger *ledger)
{
    if (!ledger)
        return;
    gateway_free(ledger->gateway);
    json_decref(ledger->batch);
    json_decref(ledger->part_counts);
    free(ledger);
}
