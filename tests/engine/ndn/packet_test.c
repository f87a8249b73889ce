#include "engine/ndn/packet.h"

#include "tests/support/suite.h"

#define BYTES(literal) spate_bytes(literal, sizeof(literal) - 1)

static const char *canonical(const char *uri)
{
    static struct error result;
    struct buffer name = {0}, text = {0};
    if (name_from_uri(spate_text(uri), &name, &result) == 0) {
        name_to_uri(buffer_view(&name), &text);
        error_format(&result, ERROR_NONE, "%s", buffer_text(&text));
    }
    buffer_fini(&name);
    buffer_fini(&text);
    return result.message;
}

START_TEST(names_have_one_spelling)
{
    ck_assert_str_eq(canonical("/"), "/");
    ck_assert_str_eq(canonical("/a/%62/"), "/a/b");
    ck_assert_str_eq(canonical("/8=a b/Zürich/a=b/50%"), "/a%20b/Z%C3%BCrich/a%3Db/50%25");
    ck_assert_str_eq(canonical("/58=%01%00/seg=0/v=18446744073709551615/32=metadata/..../..."),
                     "/seq=256/seg=0/v=18446744073709551615/32=metadata/..../...");
    ck_assert_str_eq(canonical("/58=%00%01"), "/58=%00%01");
    ASSERT_CONTAINS(canonical("a"), "must begin with /");
    ASSERT_CONTAINS(canonical("/a//b"), "empty");
    ASSERT_CONTAINS(canonical("/a/.."), "empty");
    ASSERT_CONTAINS(canonical("/seq=18446744073709551616"), "whole number");
    ASSERT_CONTAINS(canonical("/0=a"), "no valid type");
    ASSERT_CONTAINS(canonical("/2=short"), "no valid type");
}
END_TEST

static enum packet_kind kind_of(spate_string frame)
{
    struct packet packet;
    return packet_parse(frame, &packet);
}

START_TEST(an_interest_is_read_as_the_format_says)
{
    struct packet packet;
    ck_assert(packet_parse(BYTES("\x64\x1d\x62\x02to\x50\x17\x05\x15\x07\x03\x08\x01"
                                 "a\x21\x00\x12\x00\x0a\x04"
                                 "1234\x0c\x01\x64\x22\x01\x07"),
                           &packet) == PACKET_INTEREST);
    const struct interest *interest = &packet.interest;
    ck_assert(interest->can_be_prefix && interest->must_be_fresh && interest->lifetime_ms == 100);
    ck_assert(interest->hop_limit == 7 && spate_string_equals(packet.token, BYTES("to")));

    ck_assert(kind_of(BYTES("\x05\x07\x07\x03\x08\x01z\xf0\x00")) == PACKET_INTEREST);
    ck_assert_msg(kind_of(BYTES("\x05\x07\x07\x03\x08\x01z\xf1\x00")) == PACKET_INVALID,
                  "unknown and critical");
    ck_assert_msg(kind_of(BYTES("\x05\x09\x07\x03\x08\x01z\x12\x00\x21\x00")) == PACKET_INVALID,
                  "out of order");
    ck_assert_msg(kind_of(BYTES("\x05\x02\x07\x00")) == PACKET_INVALID, "no name");
    ck_assert_msg(kind_of(BYTES("\x05\x07\x07\x03\x08\x01z\x24\x00")) == PACKET_INVALID, "no digest");
    ck_assert(kind_of(BYTES("\x64\x0d\xfd\x03\x20\x00\x50\x07\x05\x05\x07\x03\x08\x01z")) == PACKET_NACK);
    ck_assert(kind_of(BYTES("\x64\x00")) == PACKET_IGNORED);
}
END_TEST

START_TEST(frames_are_found_however_they_are_cut)
{
    spate_string two = BYTES("\x05\x01x\x06\xfd\x00\x01y"), frame;
    for (size_t size = 0; size <= two.size; size++) {
        spate_string rest = {two.data, size};
        size_t count = 0;
        while (frame_take(&rest, &frame) == FRAME_WHOLE)
            count++;
        ck_assert_uint_eq(count, (size >= 3) + (size == two.size));
    }
    spate_string largest = BYTES("\x06\xfd\x22\x5c"), too_large = BYTES("\x06\xfd\x22\x5d");
    ck_assert(frame_take(&largest, &frame) == FRAME_PARTIAL &&
              frame_take(&too_large, &frame) == FRAME_INVALID);
}
END_TEST

/* Only the values of a nonce, a lifetime and a hop limit may be among them. */
static size_t count_unnoticed_changes(struct buffer *bytes, const struct ndn_key *key)
{
    size_t count = 0;
    for (size_t i = 0; i < bytes->size; i++) {
        struct packet packet;
        bytes->data[i] ^= 1;
        enum packet_kind kind = packet_parse(buffer_view(bytes), &packet);
        count += (kind == PACKET_DATA && data_verify(&packet.data, key)) ||
                 (kind == PACKET_INTEREST && interest_verify(&packet.interest, key));
        bytes->data[i] ^= 1;
    }
    return count;
}

START_TEST(signatures_cover_what_matters)
{
    struct ndn_identity signer, other;
    ndn_identity_derive(&signer, BYTES("secret"), "one");
    ndn_identity_derive(&other, BYTES("secret"), "other");
    struct buffer bytes = {0}, name = {0}, tail = {0};
    struct packet packet;
    data_append(&bytes,
                &(struct data){.name = BYTES("\x08\x01z"), .freshness_ms = 5, .content = BYTES("text")},
                &signer);
    ck_assert(packet_parse(buffer_view(&bytes), &packet) == PACKET_DATA);
    ck_assert(data_verify(&packet.data, &signer.key) && !data_verify(&packet.data, &other.key));
    ck_assert_uint_eq(count_unnoticed_changes(&bytes, &signer.key), 0);

    buffer_append_view(&name, BYTES("\x08\x01z"));
    interest_sign(&signer, BYTES("parameters"), &name, &tail);
    bytes.size = 0;
    interest_append(&bytes, &(struct interest){.name = buffer_view(&name), .tail = buffer_view(&tail)});
    ck_assert(packet_parse(buffer_view(&bytes), &packet) == PACKET_INTEREST);
    ck_assert(interest_verify(&packet.interest, &signer.key) &&
              !interest_verify(&packet.interest, &other.key));
    ck_assert_uint_eq(count_unnoticed_changes(&bytes, &signer.key), 4 + 1 + 1);

    struct ndn_key vouched;
    bytes.size = 0;
    certificate_append(&bytes, &other.key, &signer);
    ck_assert(packet_parse(buffer_view(&bytes), &packet) == PACKET_DATA &&
              data_verify(&packet.data, &signer.key));
    ck_assert(certificate_key(&packet.data, &vouched) && ndn_key_equals(&vouched, &other.key));
    buffer_fini(&bytes);
    buffer_fini(&name);
    buffer_fini(&tail);
    ndn_identity_fini(&signer);
    ndn_identity_fini(&other);
}
END_TEST

TEST_SUITE("packets", names_have_one_spelling, an_interest_is_read_as_the_format_says,
           frames_are_found_however_they_are_cut, signatures_cover_what_matters)
