//! Visits a statement at every depth, and notes what it does and what it names.

use std::ops::ControlFlow;

use foldhash::HashSet;
use sqlparser::ast::{
    AccessExpr, AlterTableOperation, ColumnDef, ColumnOption, CreateTable, CreateTableLikeKind,
    Delete, Expr, FromTable, FunctionArguments, Ident, Insert, ObjectName, ObjectNamePart,
    ObjectType, OnConflictAction, OnInsert, OutputClause, Query, RenameTableNameKind, Select,
    SelectInto, SetExpr, SqliteOnConflict, Statement, TableConstraint, TableFactor, TableObject,
    TableWithJoins, Update, UpdateTableFromKind, Visit, Visitor,
};

use super::{
    Dialect, Facts, Kind,
    conditions::depends_on_row,
    names::{Name, is_word},
    scope::Scope,
};

const GO_ON: ControlFlow<()> = ControlFlow::Continue(());

pub(super) struct Survey {
    pub(super) facts: Facts,
    dialect: Dialect,
    /// The first words of the present statement.
    beginning: String,
    seen_tables: HashSet<Name>,
    seen_functions: HashSet<Name>,
    scope: Scope,
    /// The names in the place of a table that stand for none.
    non_tables: HashSet<*const ObjectName>,
    /// The relations that are written to. A name of `WITH` does not hide those.
    targets: HashSet<*const ObjectName>,
    /// The queries that are statements themselves, and not the rows for another.
    standalone: HashSet<*const Query>,
}

fn factors(tables: &[TableWithJoins]) -> impl Iterator<Item = &TableFactor> {
    tables.iter().flat_map(|table| {
        let joined = table.joins.iter().map(|join| &join.relation);
        joined.chain([&table.relation])
    })
}

fn aliases(tables: &[TableWithJoins]) -> HashSet<Name> {
    let alias_of = |factor: &TableFactor| match factor {
        TableFactor::Table {
            alias: Some(alias), ..
        } => Some(Name::of_idents([&alias.name])),
        _ => None,
    };
    factors(tables).filter_map(alias_of).collect()
}

fn is_modifier(ident: &Ident) -> bool {
    is_word(ident, &["ignore", "low_priority", "quick", "top", "only"])
}

impl Survey {
    pub(super) fn new(dialect: Dialect) -> Survey {
        Survey {
            facts: Facts::default(),
            dialect,
            beginning: String::new(),
            seen_tables: HashSet::default(),
            seen_functions: HashSet::default(),
            scope: Scope::new(dialect),
            non_tables: HashSet::default(),
            targets: HashSet::default(),
            standalone: HashSet::default(),
        }
    }

    /// Adds the facts of a statement, which starts with the words `beginning`.
    pub(super) fn add(&mut self, statement: &Statement, beginning: &str) {
        self.beginning = beginning.to_owned();
        let _ = statement.visit(self);
        self.non_tables.clear();
        self.targets.clear();
        self.standalone.clear();
    }

    fn does(&mut self, kind: Kind) {
        if !self.facts.kinds.contains(&kind) {
            self.facts.kinds.push(kind);
        }
    }

    fn add_table(&mut self, name: Name) {
        if self.seen_tables.insert(name.clone()) {
            self.facts.tables.push(name);
        }
    }

    fn add_tables<'a>(&mut self, names: impl IntoIterator<Item = &'a ObjectName>) {
        for name in names {
            self.add_table(Name::of(name));
        }
    }

    fn add_function(&mut self, name: Name) {
        if self.seen_functions.insert(name.clone()) {
            self.facts.functions.push(name);
        }
    }

    fn add_calls_as_fields<'a>(&mut self, fields: impl IntoIterator<Item = &'a Ident>) {
        if !self.dialect.is("postgres") {
            return;
        }
        for name in fields.into_iter().map(|field| Name::of_idents([field])) {
            if name.is_call_as_field() {
                self.add_function(name);
            }
        }
    }

    /// A function in `FROM` counts as a table too.
    fn add_table_function(&mut self, name: Name) {
        self.add_table(name.clone());
        self.add_function(name);
    }

    fn has_unknown_tables(&mut self) {
        self.facts.unbounded_statement = Some(self.beginning.clone());
    }

    fn mark_target(&mut self, table: &TableFactor) {
        if let TableFactor::Table { name, .. } = table {
            self.targets.insert(name);
        }
    }

    /// Notes an `UPDATE` or a `DELETE` of `tables`.
    fn change(&mut self, tables: &[TableWithJoins], condition: Option<&Expr>) {
        let mut names = Vec::new();
        for table in tables {
            self.mark_target(&table.relation);
        }
        for factor in factors(tables) {
            if let TableFactor::Table { name, alias, .. } = factor {
                let own = name.0.last().and_then(|part| part.as_ident());
                names.push(Name::of_idents(
                    alias.as_ref().map(|alias| &alias.name).or(own),
                ));
                // The parser takes the modifier in `UPDATE IGNORE t` for the table, and `t` for an alias.
                if own.is_some_and(is_modifier) {
                    self.facts.other_statement = Some(self.beginning.clone());
                }
            }
        }
        if !condition.is_some_and(|condition| depends_on_row(condition, &names, self.dialect)) {
            self.facts.may_change_every_row = true;
        }
    }

    fn update(&mut self, update: &Update) {
        self.does(Kind::Update);
        if update.or == Some(SqliteOnConflict::Replace) {
            self.does(Kind::Delete);
        }
        self.change(
            std::slice::from_ref(&update.table),
            update.selection.as_ref(),
        );
        self.output(update.output.as_ref());
        // In SQL Server's `UPDATE o … FROM orders o`, the first name is an alias.
        if self.dialect.is("mssql")
            && let Some(UpdateTableFromKind::AfterSet(tables)) = &update.from
            && let TableFactor::Table { name, .. } = &update.table.relation
            && aliases(tables).contains(&Name::of(name))
        {
            self.non_tables.insert(name);
        }
    }

    fn insert(&mut self, insert: &Insert) {
        self.does(Kind::Insert);
        match &insert.on {
            Some(OnInsert::OnConflict(conflict))
                if conflict.action == OnConflictAction::DoNothing => {}
            Some(_) => self.does(Kind::Update),
            None => {}
        }
        if insert.replace_into || insert.overwrite || insert.or == Some(SqliteOnConflict::Replace) {
            self.does(Kind::Delete);
        }
        match &insert.table {
            TableObject::TableName(name) => drop(self.targets.insert(name)),
            TableObject::TableFunction(function) => {
                self.add_table_function(Name::of(&function.name))
            }
            TableObject::TableQuery(_) => {}
        }
        if insert.multi_table_insert_type.is_some() {
            self.has_unknown_tables();
        }
        self.output(insert.output.as_ref());
    }

    fn delete(&mut self, delete: &Delete) {
        self.does(Kind::Delete);
        let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) = &delete.from;
        self.change(tables, delete.selection.as_ref());
        // In `DELETE a FROM orders a`, the first name is an alias.
        let aliases = aliases(tables);
        self.add_tables(
            delete
                .tables
                .iter()
                .filter(|name| !aliases.contains(&Name::of(name))),
        );
        self.output(delete.output.as_ref());
    }

    /// SQL Server's `OUTPUT … INTO`.
    fn output(&mut self, clause: Option<&OutputClause>) {
        if let Some(OutputClause::Output {
            into_table: Some(into),
            ..
        }) = clause
        {
            self.does(Kind::Insert);
            self.add_targets_of(into);
        }
    }

    fn add_targets_of(&mut self, into: &SelectInto) {
        for target in &into.targets {
            match target {
                Expr::Identifier(ident) => self.add_table(Name::of_idents([ident])),
                Expr::CompoundIdentifier(idents) => self.add_table(Name::of_idents(idents)),
                _ => self.has_unknown_tables(),
            }
        }
    }

    fn create_table(&mut self, table: &CreateTable) {
        self.does(Kind::Create);
        if table.or_replace {
            self.does(Kind::Drop);
        }
        if let Some(CreateTableLikeKind::Parenthesized(like) | CreateTableLikeKind::Plain(like)) =
            &table.like
        {
            self.add_tables([&like.name]);
        }
        self.add_tables(table.clone.iter().chain(table.inherits.iter().flatten()));
        table.columns.iter().for_each(|column| self.column(column));
        table
            .constraints
            .iter()
            .for_each(|constraint| self.constraint(constraint));
    }

    fn column(&mut self, column: &ColumnDef) {
        for option in &column.options {
            if let ColumnOption::ForeignKey(key) = &option.option {
                self.add_tables([&key.foreign_table]);
            }
        }
    }

    fn constraint(&mut self, constraint: &TableConstraint) {
        if let TableConstraint::ForeignKey(key) = constraint {
            self.add_tables([&key.foreign_table]);
        }
    }

    fn alter_table(&mut self, operation: &AlterTableOperation) {
        use AlterTableOperation as Alter;
        match operation {
            Alter::AddColumn { column_def, .. } => self.column(column_def),
            Alter::AddConstraint { constraint, .. } => self.constraint(constraint),
            Alter::RenameTable {
                table_name: RenameTableNameKind::As(name) | RenameTableNameKind::To(name),
            }
            | Alter::AttachPartitionOf {
                partition: name, ..
            }
            | Alter::DetachPartitionOf {
                partition: name, ..
            }
            | Alter::SwapWith { table_name: name }
            | Alter::Inherit { parent: name }
            | Alter::NoInherit { parent: name } => self.add_tables([name]),
            _ => {}
        }
    }

    /// The statements that change the schema. Any that is not about tables, views, indexes or
    /// schemas is of no kind: a trigger or a function could do anything later.
    fn definition(&mut self, statement: &Statement) {
        match statement {
            Statement::CreateTable(table) => self.create_table(table),
            Statement::CreateView(view) => {
                self.does(Kind::Create);
                self.add_tables(&view.to);
            }
            Statement::CreateIndex(_) => self.does(Kind::Create),
            Statement::CreateSequence { name, .. } => {
                self.does(Kind::Create);
                self.add_tables([name]);
            }
            Statement::CreateSchema { .. }
            | Statement::CreateDatabase { .. }
            | Statement::CreateType { .. }
            | Statement::CreateVirtualTable { .. } => {
                self.does(Kind::Create);
                self.has_unknown_tables();
            }
            Statement::AlterTable(table) => {
                self.does(Kind::Alter);
                table
                    .operations
                    .iter()
                    .for_each(|operation| self.alter_table(operation));
            }
            Statement::AlterView(_) => self.does(Kind::Alter),
            Statement::RenameTable(renames) => {
                self.does(Kind::Alter);
                self.add_tables(
                    renames
                        .iter()
                        .flat_map(|rename| [&rename.old_name, &rename.new_name]),
                );
            }
            Statement::AlterIndex { .. } | Statement::AlterSchema(_) | Statement::AlterType(_) => {
                self.does(Kind::Alter);
                self.has_unknown_tables();
            }
            Statement::Drop {
                object_type,
                names,
                table,
                ..
            } => self.drop(*object_type, names, table.as_ref()),
            _ => self.facts.other_statement = Some(self.beginning.clone()),
        }
    }

    fn drop(&mut self, object: ObjectType, names: &[ObjectName], table: Option<&ObjectName>) {
        use ObjectType as Of;
        self.does(Kind::Drop);
        match object {
            Of::Table | Of::ForeignTable | Of::View | Of::MaterializedView | Of::Sequence => {
                self.add_tables(names);
            }
            Of::Index if table.is_some() => self.add_tables(table),
            Of::Index | Of::Schema | Of::Database | Of::Type => self.has_unknown_tables(),
            _ => self.facts.other_statement = Some(self.beginning.clone()),
        }
    }

    /// Notes the `TABLE x` among the operands of a query's set operations, and whether any reads.
    fn operands(&mut self, body: &SetExpr, is_standalone: bool) {
        let mut pending = vec![body];
        while let Some(operand) = pending.pop() {
            match operand {
                SetExpr::SetOperation { left, right, .. } => pending.extend([&**left, &**right]),
                SetExpr::Insert(_)
                | SetExpr::Update(_)
                | SetExpr::Delete(_)
                | SetExpr::Merge(_) => continue,
                SetExpr::Table(table) => match (&table.schema_name, &table.table_name) {
                    (None, Some(name)) if self.scope.is_defined(name) => {}
                    (schema, name) => self.add_table(Name::of_idents(schema.iter().chain(name))),
                },
                SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_) => {}
            }
            // Rows that are only given to a write make no `select`.
            if is_standalone || !matches!(operand, SetExpr::Values(_)) {
                self.does(Kind::Select);
            }
        }
    }
}

impl Visitor for Survey {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        match statement {
            Statement::Query(query) => drop(self.standalone.insert(&**query)),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(update) => self.update(update),
            Statement::Delete(delete) => self.delete(delete),
            Statement::Merge(merge) => {
                self.does(Kind::Merge);
                self.mark_target(&merge.table);
                self.output(merge.output.as_ref());
            }
            Statement::Truncate(truncate) => {
                self.does(Kind::Truncate);
                self.add_tables(truncate.table_names.iter().map(|table| &table.name));
            }
            Statement::Explain { .. } | Statement::ExplainTable { .. } => self.does(Kind::Explain),
            other => self.definition(other),
        }
        GO_ON
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.scope.enter(query);
        if !query.pipe_operators.is_empty() {
            self.facts.other_statement = Some("|>".into());
        }
        GO_ON
    }

    fn post_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.operands(
            &query.body,
            self.standalone.contains(&std::ptr::from_ref(query)),
        );
        self.scope.leave(query);
        GO_ON
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        if let Some(into) = &select.into {
            self.does(Kind::Create);
            self.add_targets_of(into);
        }
        GO_ON
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        match factor {
            TableFactor::Table {
                name,
                args: Some(_),
                ..
            }
            | TableFactor::Function { name, .. } => {
                self.add_table_function(Name::of(name));
            }
            TableFactor::TableFunction {
                expr: Expr::Function(function),
                ..
            } => {
                self.add_table_function(Name::of(&function.name));
            }
            TableFactor::UNNEST { .. } => self.add_table_function(Name::pattern("unnest")),
            TableFactor::JsonTable { .. } => self.add_table_function(Name::pattern("json_table")),
            TableFactor::OpenJsonTable { .. } => self.add_table_function(Name::pattern("openjson")),
            TableFactor::XmlTable { .. } => self.add_table_function(Name::pattern("xmltable")),
            TableFactor::SemanticView { name, .. } => self.add_tables([name]),
            TableFactor::TableFunction { .. } => self.has_unknown_tables(),
            _ => {}
        }
        GO_ON
    }

    fn pre_visit_relation(&mut self, relation: &ObjectName) -> ControlFlow<()> {
        let address = std::ptr::from_ref(relation);
        let has_dual = self.dialect.is("mysql") || self.dialect.is("oracle");
        let is_no_table = match relation.0.as_slice() {
            [ObjectNamePart::Identifier(name)] if !self.targets.contains(&address) => {
                self.scope.is_defined(name) || (has_dual && is_word(name, &["dual"]))
            }
            _ => self.non_tables.contains(&address),
        };
        if !is_no_table {
            self.add_tables([relation]);
        }
        GO_ON
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            // These only look like calls, as `current_date` and `row(1, 2)` do.
            Expr::Function(function) if function.args == FunctionArguments::None => {}
            Expr::Function(function) => match function.name.0.as_slice() {
                [ObjectNamePart::Identifier(name)] if is_word(name, &["array", "row"]) => {}
                _ => self.add_function(Name::of(&function.name)),
            },
            Expr::CompoundIdentifier(fields) => self.add_calls_as_fields(fields.iter().skip(1)),
            Expr::CompoundFieldAccess { access_chain, .. } => {
                for access in access_chain {
                    if let AccessExpr::Dot(Expr::Identifier(field)) = access {
                        self.add_calls_as_fields([field]);
                    }
                }
            }
            _ => {}
        }
        GO_ON
    }
}
