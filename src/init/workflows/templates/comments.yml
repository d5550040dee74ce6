# /lambdaseal plan        runs the pull request's plan again
# /lambdaseal apply ID    on a merged pull request, applies the plan that a refusal offered
#
# A comment's run counts as a run of the default branch, which may assume the apply role.
# So this job must never check out a pull request's code; it only starts the other workflow.
name: %NAME%-comments

on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  command:
    name: Command
    if: github.event.issue.pull_request && startsWith(github.event.comment.body, '/lambdaseal ')
    # %RUNS_ON%
    permissions:
      actions: write # to start the other workflow
      pull-requests: write # to answer
    concurrency:
      group: %NAME%-comments-${{ github.event.issue.number }}
      cancel-in-progress: false
    steps:
      - env:
          TOKEN: ${{ github.token }}
          AUTHOR: ${{ github.event.comment.user.login }}
          BODY: ${{ github.event.comment.body }}
          PULL: ${{ github.event.issue.number }}
          BRANCH: %BRANCH%
          WORKFLOW: %NAME%.yml
        shell: bash
        run: |
          api() {
            curl -fsS --max-time 30 -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1" "${@:2}"
          }
          answer() { api "issues/$PULL/comments" -o /dev/null -d "$(jq -n --arg body "$1" '{body: $body}')"; }
          refuse() { answer "$1"; exit 1; }
          was_offered() {
            for page in {1..30}; do
              comments=$(api "issues/$PULL/comments?per_page=100&page=$page")
              [[ $(jq length <<< "$comments") -gt 0 ]] || break
              jq -e --arg id "$1" 'any(.user.login == "github-actions[bot]" and (.body | test("--plan-id \($id)\\b")))' <<< "$comments" > /dev/null && return
            done
            return 1
          }

          case $(api "collaborators/$AUTHOR/permission" | jq -r .permission) in
            admin | write) ;;
            *) echo "Only someone with write access can give commands."; exit 1 ;;
          esac

          read -r _ command id <<< "${BODY//$'\r'/}"
          pull=$(api "pulls/$PULL")
          if [[ $command == plan && -z $id ]]; then
            head=$(jq -r .head.sha <<< "$pull")
            # Editing a title starts a run that is skipped, and a repeat of that would be skipped too.
            run=$(api "actions/workflows/$WORKFLOW/runs?event=pull_request&head_sha=$head&per_page=100" |
              jq 'first(.workflow_runs[] | select(.conclusion != "skipped")).id')
            [[ -n $run ]] || refuse "This commit has no plan to run again. Push to the branch to get one."
            api "actions/runs/$run/rerun" -X POST || refuse "The plan cannot be run again: it is still running, or too old."
            answer "Planning again."
          elif [[ $command == apply && $id =~ ^[0-9a-f]+$ ]]; then
            [[ $(jq .merged <<< "$pull") == true ]] || refuse "Merge the pull request first; that applies its plan."
            was_offered "$id" || refuse "That plan was not offered on this pull request."
            request=$(jq -n --arg ref "$BRANCH" --arg id "$id" '{ref: $ref, inputs: {command: "apply", "plan-id": $id}}')
            api "actions/workflows/$WORKFLOW/dispatches" -d "$request"
            answer "Applying plan $id."
          else
            refuse "The commands are \`/lambdaseal plan\` and \`/lambdaseal apply ID\`."
          fi
