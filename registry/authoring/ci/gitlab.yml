# Include this from .gitlab-ci.yml. Under Settings > CI/CD > Variables, add your model's key and
# GITLAB_TOKEN, an access token with the scope api. Mask both, and leave "Protect" off.
__NAME__:
  image: python:3.12
  interruptible: true
  # Every pipeline has the stage .post, and GitLab starts none for that stage alone. So this job joins
  # the pipeline that your own jobs make, and never starts a second one that would gate in its place.
  stage: .post
  needs: []
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
    REGISTRY_CACHE_DIR: $CI_PROJECT_DIR/.registry-cache
    REGISTRY_REQUIREMENT: __REQUIREMENT__
    REGISTRY_SETTINGS: __CONFIG__
  cache:
    key: __NAME__-$CI_COMMIT_REF_SLUG
    paths: [.registry-cache]
    when: always
  before_script:
    - pip install --quiet "$REGISTRY_REQUIREMENT"
  script:
    - target=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
    - git fetch --quiet --no-tags origin "+refs/heads/$target:refs/remotes/origin/$target"
    - range=origin/$target..${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}
    - rm -rf registry-report
    - registry diff "$range" --config "$REGISTRY_SETTINGS" --format json --output registry-report/run.json
  after_script:
    - registry comment registry-report/run.json --if-changed || true
    - registry report registry-report/run.json || true
    - registry report registry-report/run.json --format html --output registry-report/report.html || true
    - registry report registry-report/run.json --format junit --output registry-report/junit.xml || true
  artifacts:
    when: always
    paths: [registry-report]
    reports:
      junit: registry-report/junit.xml
