/* What a node refuses although its coordinator or its neighbour has sent it. */
#include <openssl/sha.h>

#include "engine/base/protobuf.h"
#include "engine/crypto/keys.h"
#include "tests/support/suite.h"
#include "worker/node/internal.h"

static struct station *station_new(void)
{
    struct station *station = memory_new(1, sizeof *station);
    ck_assert(uv_loop_init(&station->loop) == 0);
    station_init(station);
    station->worker = string_copy("here");
    return station;
}

static void station_free(struct station *station)
{
    station_close(station);
    uv_run(&station->loop, UV_RUN_DEFAULT);
    station_fini(station);
    ck_assert(uv_loop_close(&station->loop) == 0);
    free(station);
}

static uint8_t member_key[SECRET_BYTES] = {1}, stranger_key[SECRET_BYTES] = {2};
static char listed_code[] = "return function() return 1 end";

/* Whether the node would run the function, when the directory lists `listed_code` as the member's. */
static bool would_run(uint8_t *signing_key, char *code, char *pin, bool is_tampered)
{
    struct station *station = station_new();
    Spate__NamedFunction function = SPATE__NAMED_FUNCTION__INIT;
    function.name = "/fn/one";
    function.code = (ProtobufCBinaryData){strlen(code), (uint8_t *)code};
    function.pin = pin;
    struct buffer packed = {0};
    if (signing_key)
        sign_message((ProtobufCBinaryData){SECRET_BYTES, signing_key}, &function.base, &packed);
    else
        protobuf_append(&packed, &function.base);
    packed.data[packed.size - 1] = (char)(packed.data[packed.size - 1] ^ is_tampered);
    library_take(station, buffer_view(&packed));
    buffer_fini(&packed);

    uint8_t hash[SHA256_DIGEST_LENGTH], signer[SIGNER_BYTES];
    SHA256((uint8_t *)listed_code, strlen(listed_code), hash);
    signer_of((ProtobufCBinaryData){SECRET_BYTES, member_key}, signer);
    Spate__Directory__Function listing = SPATE__DIRECTORY__FUNCTION__INIT, *listings = &listing;
    listing.name = function.name;
    listing.hash = (ProtobufCBinaryData){sizeof hash, hash};
    listing.signer = (ProtobufCBinaryData){sizeof signer, signer};
    listing.pin = pin;
    Spate__Directory directory = SPATE__DIRECTORY__INIT;
    directory.functions = &listings;
    directory.n_functions = 1;
    station_follow_directory(station, protobuf_copy(&directory.base));
    bool is_found = library_find(station, function.name) != NULL;
    station_free(station);
    return is_found;
}

START_TEST(only_code_that_a_member_has_signed_runs)
{
    ck_assert(would_run(member_key, listed_code, NULL, false));
    ck_assert(would_run(member_key, listed_code, "here", false));
    ck_assert(!would_run(NULL, listed_code, NULL, false));
    ck_assert(!would_run(member_key, listed_code, NULL, true));
    ck_assert(!would_run(stranger_key, listed_code, NULL, false));
    ck_assert(!would_run(member_key, "return function() return 2 end", NULL, false));
    ck_assert(!would_run(member_key, listed_code, "elsewhere", false));
}
END_TEST

START_TEST(data_counts_only_if_a_node_of_the_cluster_has_signed_it)
{
    struct station *station = station_new();
    struct ndn_identity member, forger;
    ndn_identity_derive(&member, spate_text(""), "");
    ndn_identity_derive(&forger, spate_text(""), "");
    Spate__Directory__Node node = SPATE__DIRECTORY__NODE__INIT, *nodes = &node;
    node.worker = "there";
    node.key = (ProtobufCBinaryData){NDN_KEY_BYTES, member.key.bytes};
    Spate__Directory directory = SPATE__DIRECTORY__INIT;
    directory.nodes = &nodes;
    directory.n_nodes = 1;
    station_follow_directory(station, protobuf_copy(&directory.base));
    struct ndn_identity impostor = forger;
    impostor.name = member.name;
    const struct ndn_identity *signers[] = {&member, &forger, &impostor};
    for (size_t i = 0; i < COUNT_OF(signers); i++) {
        struct buffer bytes = {0};
        struct packet packet;
        data_append(&bytes, &(struct data){.name = spate_text("\x08\x01z"), .content = spate_text("1")},
                    signers[i]);
        ck_assert(packet_parse(buffer_view(&bytes), &packet) == PACKET_DATA);
        ck_assert(is_signed_in_cluster(station, &packet.data) == (i == 0));
        buffer_fini(&bytes);
    }
    ndn_identity_fini(&member);
    ndn_identity_fini(&forger);
    station_free(station);
}
END_TEST

START_TEST(the_cache_drops_what_was_used_longest_ago)
{
    struct cache cache;
    spate_string value, block = spate_bytes((char[1000]){0}, 1000);
    cache_init(&cache, 2500);
    cache_put(&cache, spate_text("a"), block, 10);
    cache_put(&cache, spate_text("b"), block, 10);
    ck_assert(cache_get(&cache, spate_text("a"), 9, &value) &&
              !cache_get(&cache, spate_text("b"), 10, &value));
    cache_put(&cache, spate_text("c"), block, 10);
    ck_assert(cache_get(&cache, spate_text("a"), 0, &value) &&
              !cache_get(&cache, spate_text("b"), 0, &value));
    cache_clear(&cache);
    ck_assert_uint_eq(cache.bytes, 0);
}
END_TEST

TEST_SUITE("node", only_code_that_a_member_has_signed_runs,
           data_counts_only_if_a_node_of_the_cluster_has_signed_it, the_cache_drops_what_was_used_longest_ago)
