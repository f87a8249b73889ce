#include "engine/base/file.h"
#include "engine/named/ledger.h"
#include "engine/named/query.h"
#include "tests/support/suite.h"

/* The canonical text, or the error. */
static const char *read_back(const char *text)
{
    static struct error result;
    struct arena arena = {0};
    struct buffer name = {0}, printed = {0};
    struct query query;
    struct formula formula;
    if (query_name_from_text(text, &name, &result) == 0) {
        query_parse(buffer_view(&name), &query);
        if (query_formula(&query, &arena, &formula, &result) == 0) {
            formula_print(&formula, &printed);
            error_format(&result, ERROR_NONE, "%s", buffer_text(&printed));
        }
    }
    buffer_fini(&name);
    buffer_fini(&printed);
    arena_fini(&arena);
    return result.message;
}

START_TEST(equal_calls_have_one_text)
{
    ck_assert_str_eq(read_back(" distance( origin(/a/%62, *) , 0,9 ) "), "distance(origin(/a/b),0,9)");
    ck_assert_str_eq(read_back("/a/distance(_,0,9)/NFN"), "distance(/a,0,9)");
    ck_assert_str_eq(read_back("/a/distance%28_%2C0%2C9%29/NFN"), "distance(/a,0,9)");
    ck_assert_str_eq(read_back("/a//fn/f(_, 'x\"y', word, -1.5, true)/NFN"),
                     "/fn/f(/a,\"x\\\"y\",\"word\",-1.5,true)");
    ck_assert_str_eq(read_back("/fn/f(/a)/seq=3"), "/fn/f(/a,*)");
    ck_assert_str_eq(read_back("origin(/fn/circle(5))"), "origin(/fn/circle(5,*))");
    ck_assert_str_eq(read_back("/fn/f/_()/NFN"), "/fn/f()");
}
END_TEST

START_TEST(bad_calls_say_what_is_wrong)
{
    ASSERT_CONTAINS(read_back("distance(/a, 0, 9"), "expected , or ) at the end");
    ASSERT_CONTAINS(read_back("distance(/a,, 9)"), "at byte 13");
    ASSERT_CONTAINS(read_back("distance(/a)"), "cannot take 1 argument");
    ASSERT_CONTAINS(read_back("distance(/a, -1, 9)"), "argument 2 of distance(stream, from[, to]) must be");
    ASSERT_CONTAINS(read_back("origin(distance(/a, 0, 9))"), "must be a stream");
    ASSERT_CONTAINS(read_back("average(/a, x, 0)"), "from 1");
    ASSERT_CONTAINS(read_back("distance(/a, 0, 9)/seq=1"), "is one value");
    ASSERT_CONTAINS(read_back("origin(_)"), "there is none");
    struct buffer deep = {0};
    for (int i = 0; i <= FORMULA_MAX_DEPTH; i++)
        buffer_append_text(&deep, "origin(");
    ASSERT_CONTAINS(read_back(buffer_text(&deep)), "nest at most");
    buffer_fini(&deep);
}
END_TEST

START_TEST(probing_finds_the_end_in_twice_its_bits)
{
    static const uint64_t counts[] = {0, 1, 2, 3, 4, 5, 1000, 999999, 1000000, 1 << 20, (1 << 20) + 1};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct prober prober = {0};
        int request_count = 0;
        for (uint64_t number; prober_next(&prober, &number); request_count++)
            prober_take(&prober, number >= counts[i]      ? PROBE_MISSING
                                 : number < counts[i] / 2 ? PROBE_GONE
                                                          : PROBE_PRESENT);
        ck_assert_uint_eq(prober.present, counts[i]);
        ck_assert_uint_le(prober.oldest, counts[i] / 2);
        ck_assert_int_le(request_count, 42);
    }
}
END_TEST

START_TEST(ciphers_open_only_for_their_key_and_name)
{
    struct grant grant = {.key = {1}, .policy.key_id = "0123456789abcdef"};
    struct buffer sealed = {0}, again = {0}, plain = {0};
    spate_string stream = spate_text("\x08\x01z");
    element_seal(&grant, stream, 7, spate_text("{}"), &sealed);
    element_seal(&grant, stream, 7, spate_text("[]"), &again);
    ck_assert_msg(memcmp(sealed.data, again.data, STREAM_KEY_ID_BYTES + AEAD_NONCE_BYTES) != 0,
                  "a nonce was used twice");
    ck_assert(!element_open(grant.key, stream, 8, buffer_view(&sealed), &plain));
    ck_assert(element_open(grant.key, stream, 7, buffer_view(&sealed), &plain));
    ck_assert_str_eq(buffer_text(&plain), "{}");

    struct ndn_identity node, reader;
    ndn_identity_derive(&node, spate_text(""), "");
    ndn_identity_derive(&reader, spate_text(""), "");
    struct asker asker = asker_of(&reader);
    sealed.size = again.size = plain.size = 0;
    ck_assert(box_seal(&node, &asker, stream, spate_text("true"), &sealed));
    ck_assert(box_seal(&node, &asker, stream, spate_text("false"), &again));
    ck_assert(sealed.size == again.size && memcmp(sealed.data, again.data, NDN_KEY_BYTES) != 0);
    ck_assert(!box_open(&node, buffer_view(&sealed), &plain) &&
              box_open(&reader, buffer_view(&sealed), &plain));
    ck_assert_str_eq(buffer_text(&plain), "true");
    ck_assert(!box_seal(&node, &(struct asker){0}, stream, spate_text("true"), &sealed));
    buffer_fini(&sealed);
    buffer_fini(&again);
    buffer_fini(&plain);
    ndn_identity_fini(&node);
    ndn_identity_fini(&reader);
}
END_TEST

static void append_elements(const char *folder, uint64_t first, uint64_t end, const char *tag)
{
    struct ledger_writer writer = {.folder = folder, .next = first};
    struct buffer element = {0};
    struct error error;
    for (; writer.next < end; element.size = 0) {
        buffer_printf(&element, "{\"%s\":%ju}", tag, (uintmax_t)writer.next);
        ASSERT_OK(ledger_append(&writer, buffer_view(&element), &error), &error);
    }
    ASSERT_OK(ledger_flush(&writer, &error), &error);
    ledger_writer_fini(&writer);
    buffer_fini(&element);
}

static const char *element_at(const char *folder, uint64_t oldest, uint64_t number)
{
    static struct error result;
    struct ledger_segment segment = {0};
    struct buffer element = {0};
    if (ledger_read(folder, &(struct ledger_head){.bounds.oldest = oldest}, &segment, number, &element,
                    &result) == 0)
        error_format(&result, ERROR_NONE, "%s", buffer_text(&element));
    ledger_segment_close(&segment);
    buffer_fini(&element);
    return result.message;
}

START_TEST(a_ledger_forgets_what_a_lost_attempt_wrote)
{
    const char *folder = scratch_folder();
    append_elements(folder, 0, 20000, "lost attempt");
    append_elements(folder, 16000, 40000, "next");
    ck_assert_str_eq(element_at(folder, 0, 15999), "{\"lost attempt\":15999}");
    ck_assert_str_eq(element_at(folder, 0, 16000), "{\"next\":16000}");
    ck_assert_str_eq(element_at(folder, 0, 19999), "{\"next\":19999}");
    ledger_trim(folder, 32767);
    ASSERT_CONTAINS(element_at(folder, 32767, 16383), "cannot open");
    ck_assert_str_eq(element_at(folder, 32767, 32767), "{\"next\":32767}");
    ck_assert_str_eq(element_at(folder, 32767, 0), "{\"lost attempt\":0}");
    ASSERT_CONTAINS(element_at(folder, 0, 40000), "is damaged");
}
END_TEST

START_TEST(a_damaged_head_is_never_taken_for_a_new_stream)
{
    static const char *const texts[][2] = {{"", "damaged"},
                                           {"{\"version\":1", "damaged"},
                                           {"{\"version\":1}", "damaged"},
                                           {"{\"version\":2}", "later release"}};
    const char *folder = scratch_folder();
    char *path = string_format("%s/" LEDGER_HEAD_FILE, folder);
    struct ledger_head head;
    struct error error;
    ck_assert(ledger_head_read(folder, &head, &error) == 0 && !head.name);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        ASSERT_OK(file_replace(path, texts[i][0], strlen(texts[i][0]), 0600, &error), &error);
        ck_assert(ledger_head_read(folder, &head, &error) != 0);
        ASSERT_CONTAINS(error.message, texts[i][1]);
    }
    free(path);
}
END_TEST

TEST_SUITE("named streams", equal_calls_have_one_text, bad_calls_say_what_is_wrong,
           probing_finds_the_end_in_twice_its_bits, ciphers_open_only_for_their_key_and_name,
           a_ledger_forgets_what_a_lost_attempt_wrote, a_damaged_head_is_never_taken_for_a_new_stream)
