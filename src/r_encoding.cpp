// Text in any encoding that R knows, to UTF-8. Unlike iconv() in R, this takes it block by block.
#include <R_ext/Riconv.h>

#include <cerrno>

#include "r_handle.h"
#include "r_values.h"

namespace {

struct Decoder {
  explicit Decoder(const std::string& encoding) : state(Riconv_open("UTF-8", encoding.c_str())) {}
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() {
    if (is_open()) Riconv_close(state);
  }

  bool is_open() const { return reinterpret_cast<intptr_t>(state) != -1; }

  void* state;
  std::string waiting;  // the start of a character that the last block cut
};

}  // namespace

// NULL if the encoding is unknown.
// [[Rcpp::export(rng = false)]]
SEXP text_decoder(const std::string& encoding) {
  const auto decoder = std::make_shared<Decoder>(encoding);
  if (!decoder->is_open()) return R_NilValue;
  return ferry::bridge::hold(decoder);
}

// NULL if the bytes are not valid.
// [[Rcpp::export(rng = false)]]
SEXP text_decode(SEXP handle, SEXP block, bool is_last) {
  const auto decoder = ferry::bridge::held<Decoder>(handle);
  std::string& bytes = decoder->waiting.append(ferry::bridge::raw_view(block));
  std::string text(4 * bytes.size() + 16, 0);
  const char* in = bytes.data();
  char* out = text.data();
  size_t left = bytes.size();
  size_t room = text.size();
  const bool has_stopped = Riconv(decoder->state, &in, &left, &out, &room) == SIZE_MAX;
  if (has_stopped && (errno != EINVAL || is_last)) return R_NilValue;
  // Some encodings hold a letter back, in case an accent follows.
  if (is_last) Riconv(decoder->state, nullptr, nullptr, &out, &room);
  bytes.erase(0, bytes.size() - left);
  return ferry::bridge::raw_copy(std::string_view(text).substr(0, text.size() - room));
}
