#include "analysis/figures/palette.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace streamlab::analysis {
namespace {

// Okabe and Ito's colours less yellow, which prints badly, then eleven of Paul
// Tol's for crowded studies.
constexpr std::array kColours = {
    "#000000", "#E69F00", "#0072B2", "#009E73", "#D55E00", "#56B4E9",
    "#CC79A7", "#332288", "#999933", "#882255", "#117733", "#AA4499",
    "#44AAAA", "#663300", "#EE3377", "#A0A0FF", "#CC6677", "#225555"};
constexpr size_t kPreferredColours = 7;

// Markers tell the variants apart in black and white too.
constexpr std::string_view kMarkers = "os^DvPX<>";

}  // namespace

Style NumberedStyle(size_t number) {
  return {kColours[number % kColours.size()],
          kMarkers[number % kMarkers.size()]};
}

Palette ChooseStyles(absl::Span<const StudyResults> studies) {
  std::map<std::string, std::vector<size_t>> appearances;
  std::vector<std::string> variants;
  for (size_t i = 0; i < studies.size(); ++i) {
    for (const std::string& variant : studies[i].variants) {
      if (!appearances.contains(variant)) variants.push_back(variant);
      appearances[variant].push_back(i);
    }
  }
  // The variants of most studies choose first, so the usual baseline is black.
  std::ranges::stable_sort(
      variants, std::greater(),
      [&](const std::string& variant) { return appearances[variant].size(); });

  std::vector<std::bitset<kColours.size()>> used_in(studies.size());
  std::vector<std::bitset<kMarkers.size()>> markers_in(studies.size());
  std::array<int, kColours.size()> uses = {};
  Palette palette;
  for (const std::string& variant : variants) {
    std::bitset<kColours.size()> taken;
    for (const size_t i : appearances[variant]) taken |= used_in[i];
    const auto cost = [&](size_t colour) {
      return std::tuple(taken.test(colour),
                        !taken.all() && colour >= kPreferredColours,
                        uses[colour]);
    };
    size_t best = 0;
    for (size_t colour = 1; colour < kColours.size(); ++colour) {
      if (cost(colour) < cost(best)) best = colour;
    }
    ++uses[best];
    for (const size_t i : appearances[variant]) used_in[i].set(best);
    // It takes the next marker that none of its studies has yet, if any is
    // left.
    std::bitset<kMarkers.size()> marked;
    for (const size_t i : appearances[variant]) marked |= markers_in[i];
    size_t marker = palette.size() % kMarkers.size();
    while (!marked.all() && marked.test(marker)) {
      marker = (marker + 1) % kMarkers.size();
    }
    for (const size_t i : appearances[variant]) markers_in[i].set(marker);
    palette.emplace(variant, Style{kColours[best], kMarkers[marker]});
  }
  return palette;
}

}  // namespace streamlab::analysis
