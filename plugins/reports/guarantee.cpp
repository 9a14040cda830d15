// A private run's guarantee, for a reader who must judge it, such as an ethics board.
#include "guarantee.hpp"

#include <cmath>

#include "html.hpp"
#include "sections.hpp"

namespace tenon::reports {
namespace {

using Json = nlohmann::ordered_json;

// The most that any attack can reach: see docs/privacy-analysis.md.
double most_true_positives(double false_positives, double epsilon, double delta) {
  return std::min({1.0, std::exp(epsilon) * false_positives + delta,
                   1 - std::exp(-epsilon) * (1 - delta - false_positives)});
}

// A study's bound on the Renyi divergence says more than its epsilon does.
double most_true_positives(double false_positives, const Json& study) {
  const double delta = study.at("delta");
  const double ratio = std::exp(study.at("capacity").get<double>());
  const double power = 1 - 1 / study.at("order").get<double>();
  // Far more than the samplers' distance from the ideal.
  const double distance = 1e-6 * delta;
  return std::min(most_true_positives(false_positives, study.at("budget"), delta),
                  std::pow(ratio * (false_positives + distance), power) + distance);
}

std::string bullets(const char* title, const Json& sentences) {
  std::string html = fmt::format("<h3>{}</h3><ul>", title);
  for (const std::string sentence : sentences) add(html, "<li>{}", escape(sentence));
  return html + "</ul>\n";
}

bool has_guarantee(const Json& study) { return !study.is_null() && study.at("failed_audits") == 0; }

std::string attacker(const Json& guarantee, const Json& study) {
  Table table{{"False positive rate", "True positive rate with this run, at most"}};
  if (has_guarantee(study)) table[0].emplace_back("With the whole study, at most");
  const auto cell = [](double rate) { return rounded_up(100 * rate) + "%"; };
  for (const double rate : {0.0001, 0.001, 0.01, 0.05, 0.1, 0.5}) {
    table.push_back(
        {fmt::format("{:g}%", 100 * rate),
         cell(most_true_positives(rate, guarantee.at("epsilon"), guarantee.at("delta")))});
    if (has_guarantee(study)) table.back().push_back(cell(most_true_positives(rate, study)));
  }
  return fmt::format(
      "<h3>What an attacker can learn</h3><p>Suppose that an attacker has the model, this page "
      "and all the other data, and guesses whether one {0} was included. The false positive rate "
      "is how often the attacker says yes when it was not, and the true positive rate how often "
      "when it was. With no information, the two are equal. No attack, known or future, passes "
      "these limits. They do not hide what the data says of people in general.</p>\n{1}",
      escape(guarantee.at("unit").get<std::string>()), table_html(table));
}

std::string mechanism(const Json& guarantee) {
  const auto real = [&](const char* key) {
    return fmt::format("{:.5g}", guarantee.at(key).get<double>());
  };
  std::vector<Fact> facts{{"steps", grouped(guarantee.at("steps"))},
                          {"sample_rate", real("sample_rate")},
                          {"noise_multiplier", real("noise_multiplier")},
                          {"max_grad_norm", real("max_grad_norm")},
                          {"divisor", real("divisor")},
                          {"accountant", guarantee.at("accountant")}};
  if (guarantee.contains("phases")) {
    facts[2].value.clear();
    for (const Json& phase : guarantee.at("phases")) {
      facts[2].value +=
          fmt::format("{}{} for {} steps", facts[2].value.empty() ? "" : ", then ",
                      phase.at("noise_multiplier").get<double>(), grouped(phase.at("steps")));
    }
  }
  return fmt::format("<h3>The mechanism</h3><p>{}</p>\n{}",
                     escape(guarantee.at("mechanism").get<std::string>()),
                     fact_list("facts", facts));
}

std::string study_part(const Json& study) {
  if (study.is_null()) {
    return "<h3>The study</h3><p>The run names no study's ledger, so nothing here accounts for "
           "other runs on the same data.</p>\n";
  }
  if (!has_guarantee(study)) {
    return "<h3>The study</h3><p>The study has <b>no guarantee</b>, because another of its runs "
           "failed an audit.</p>\n";
  }
  return fmt::format(
      "<h3>The study</h3><p>All the runs in the study's ledger together have <b>epsilon {} at "
      "delta {:g}</b>, even if later ones were chosen from the results of earlier ones. A run that "
      "would exceed this budget is refused. This run takes {}% of it, and {}% was reserved once it "
      "began. The ledger's id is {}, and its accounting is a R&eacute;nyi filter of order "
      "{}.</p>\n",
      study.at("budget").get<double>(), study.at("delta").get<double>(),
      rounded_up(100 * study.at("share").get<double>()),
      rounded_up(100 * study.at("reserved_share").get<double>()),
      escape(study.at("id").get<std::string>()), study.at("order").get<int64_t>());
}

bool has_audit_result(const Json& audit) {
  return audit.is_object() && audit.value("epsilon_lower_bound", Json()).is_number();
}

std::string audit_part(const Json& audit) {
  if (!has_audit_result(audit)) return "<h3>The audit</h3><p>This run was not audited.</p>\n";
  const bool passed = audit.at("passed");
  return fmt::format(
      R"(<h3>The audit</h3><p><b class="ending{}">{}.</b> {} canaries, which are made-up records )"
      "that are as easy to detect as any can be, were each put into this run or left out at "
      "random. An attack on them shows that epsilon is at least {:.3f}, with {:g}% confidence. "
      "{}</p>\n",
      passed ? " finished" : "", passed ? "Passed" : "FAILED", grouped(audit.at("canaries")),
      std::floor(1000 * audit.at("epsilon_lower_bound").get<double>()) / 1000,
      100 * audit.at("confidence").get<double>(),
      passed ? "That is within the claim. An audit can find a fault, but cannot prove that there "
               "is none."
             : "Do not rely on this run's guarantee: " +
                   escape(audit.value("reason", "that is above the claim")) + ".");
}

}  // namespace

std::string guarantee_section(const Json& summary) {
  const Json audit = summary.value("audit", Json());
  const Json guarantee = summary.value("privacy", Json());
  if (guarantee.is_null() || !summary.at("private")) {
    return has_audit_result(audit) ? section("Privacy", audit_part(audit)) : "";
  }
  const Json study = guarantee.value("study", Json());
  std::string html = fmt::format(
      "<p>The model and this run's folder, apart from its checkpoint, are differentially private "
      "with <b>epsilon {} at delta {:g}</b>, for each <b>{}</b>. That covers all the planned "
      "steps. "
      "A smaller epsilon is a stronger guarantee. {}</p>\n",
      rounded_up(guarantee.at("epsilon")), guarantee.at("delta").get<double>(),
      escape(guarantee.at("unit").get<std::string>()),
      escape(guarantee.at("adjacency").get<std::string>()));
  html += attacker(guarantee, study) + study_part(study) + audit_part(audit) + mechanism(guarantee);
  html += bullets("Assumptions", guarantee.at("assumptions"));
  html += bullets("What this run's epsilon does not cover", guarantee.at("not_covered"));
  return section("Privacy guarantee", html);
}

}  // namespace tenon::reports
