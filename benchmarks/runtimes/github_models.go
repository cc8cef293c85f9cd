// Renders .prompt.yml files with gh-models' own package: one JSON job in, one JSON reply out.
package main

import (
	"encoding/json"
	"os"

	"github.com/github/gh-models/internal/azuremodels"
	"github.com/github/gh-models/pkg/prompt"
)

type job struct {
	Path   string
	Inputs map[string]any
}

func render(each job) (any, error) {
	file, err := prompt.LoadFromFile(each.Path)
	if err != nil {
		return nil, err
	}
	messages := []azuremodels.ChatMessage{}
	for _, message := range file.Messages {
		role, err := prompt.GetAzureChatMessageRole(message.Role)
		if err != nil {
			return nil, err
		}
		content, _ := prompt.TemplateString(message.Content, each.Inputs)
		messages = append(messages, azuremodels.ChatMessage{Role: role, Content: &content})
	}
	return file.BuildChatCompletionOptions(messages), nil
}

func main() {
	jobs, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var each job
		if jobs.Decode(&each) != nil {
			return
		}
		reply, err := render(each)
		if err != nil {
			reply = map[string]string{"error": err.Error()}
		}
		replies.Encode(reply)
	}
}
