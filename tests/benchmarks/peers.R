# Rscript peers.R TASK FILE. Prints the least CPU time of one call, then the answer.
arguments <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(arguments[2], header = FALSE))
y <- data[, 1]
X <- data[, -1, drop = FALSE]
p <- ncol(X)
family <- binomial()
options(warn = -1)

held <- function(y, near, psi) {
  glm.fit(X[, -p], y, start = near$coefficients[-p], offset = psi * X[, p], family = family)
}
log_det <- function(X, fit) {
  determinant(crossprod(X * sqrt(fit$fitted.values * (1 - fit$fitted.values))))$modulus[1]
}

replicate_of_r <- function() {
  truth <- glm.fit(X, y, family = family)
  set.seed(1)
  function() {
    drawn <- rbinom(length(y), 1, truth$fitted.values)
    full <- glm.fit(X, drawn, family = family)
    held(drawn, truth, truth$coefficients[p])$deviance - full$deviance
  }
}

rstar_interval <- function() function() {
  full <- glm.fit(X, y, family = family)
  estimate <- full$coefficients[[p]]
  se <- 1 / abs(full$R[p, p])
  whole <- log_det(X, full)
  rstar <- function(psi) {
    fit <- held(y, full, psi)
    r <- sign(estimate - psi) * sqrt(fit$deviance - full$deviance)
    r + (log((estimate - psi) / r) + (whole - log_det(X[, -p], fit)) / 2) / r
  }
  sapply(c(-1, 1), function(side) {
    uniroot(function(psi) rstar(psi) + side * qnorm(0.975), estimate + side * se * c(1.4, 2.5),
            extendInt = "downX", tol = 1e-5 * se)$root
  })
}

fixed_effect <- function() {
  suppressMessages(library(metafor))
  function() unlist(rma(yi = y, sei = X[, 1], method = "FE")[c("ci.lb", "ci.ub")])
}

hartung_knapp <- function() {
  suppressMessages(library(metafor))
  function() unlist(rma(yi = y, sei = X[, 1], method = "REML", test = "knha")[c("ci.lb", "ci.ub")])
}

exact_odds_ratio <- function() {
  tables <- array(t(data), c(2, 2, nrow(data)))
  function() mantelhaen.test(tables, exact = TRUE)$conf.int
}

conditional_logit <- function() {
  library(survival)
  table <- setNames(as.data.frame(data), c("a", "b", "c", "case", "set"))
  function() confint(clogit(case ~ a + b + c + strata(set), table))["c", ]
}

cpu <- function() sum(proc.time()[1:2])
call <- get(arguments[1])()
answer <- call()
best <- Inf
for (round in 1:5) {
  start <- cpu()
  count <- 0
  while ((elapsed <- cpu() - start) < 0.2) {
    call()
    count <- count + 1
  }
  best <- min(best, elapsed / count)
}
cat(sprintf("%.12g", c(best, answer)))
