// What monitors tell each other.
#include "judging.h"
#include "wire/messages.h"

namespace pmix_watch {

void fuzz(std::string_view input) {
    // Few changes to a wrapped message leave its length right, so bare ones are tried too.
    const auto envelope = decode<Envelope>(input);
    const auto message = decode<Message>(envelope ? envelope->message : input);
    if (!message) return;
    if (const auto* answer = std::get_if<Answer>(&*message)) judge_in_every_way(answer->view);
    if (const auto* hello = std::get_if<Hello>(&*message)) expect_safe_to_print(hello->nodes.text());
    if (const auto* last = std::get_if<Final>(&*message)) {
        View whole;
        for (const auto& [address, view] : last->views) whole.merge(view);
        judge_in_every_way(whole);
    }
}

std::vector<std::string> seeds() {
    const std::vector<View> views = sample_views();
    std::vector<std::string> inputs;
    for (const Message& message :
         std::vector<Message>{Ask{}, Answer{1, views[0]}, Answer{2, views[2]}, Hello{7, views[0].nodes},
                              Say{1, "text"}, Inquiry{}, Final{{{{"n1"}, views[0]}, {{"n2"}, views[1]}}}}) {
        inputs.push_back(encode(message));
        inputs.push_back(encode(Envelope{.version = "0.1.0", .message = encode(message)}));
    }
    return inputs;
}

}  // namespace pmix_watch
