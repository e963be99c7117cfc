far: {studies_file: tests/far_settings/agreeing_studies.csv, moderator: Setting, tables_file: tests/far_settings/empty_arms.csv, measure: difference, level: 0.999, replicates: 50}
quick: {replicates: 100}
changed: {studies_file: tests/far_settings/agreeing_studies.csv, moderator: n1, tables_file: data/bcg.csv, measure: ratio, level: 0.8, replicates: 150, seed: 1}
